import threading

from rtdoa.outputs.mailbox import Mailbox
from tests.helpers import wait_until


def test_a_wait_ends_though_empty_batches_keep_coming():
    mailbox = Mailbox(5)
    (taker := threading.Thread(target=mailbox.take, args=(0.5,), daemon=True)).start()
    wait_until(lambda: mailbox.put([]) or not taker.is_alive())
