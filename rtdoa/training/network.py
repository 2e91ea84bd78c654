"""The live network. T steps, B scenes, F bands, K slots, each of which holds a cell of the grid.

It convolves along frequency to judge each band, lets the bands vote for the cells, and convolves over neighbouring
cells. It knows an array only by those votes, so one set of weights serves any array and any grid.
"""

import torch
from torch import Tensor, nn

from rtdoa.features.extractor import SETTING_CHANNELS, SOUND_CHANNELS
from rtdoa.features.votes import SLOT_CHANNELS

WIDTH, BAND_WIDTH = 48, 32
BROAD, NARROW, CONTESTED = 8, 24, 16  # channels in each kind of vote
OUTPUTS = 4  # see `rtdoa.estimators.multi`
STATE_SHAPE = (4, -1, WIDTH)


class BandConvolution(nn.Conv2d):
    """Three taps along the bands of (T, B, F, channels)."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, (1, 3), padding=(0, 1))

    def forward(self, bands: Tensor) -> Tensor:
        return super().forward(bands.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class CellConvolution(nn.Linear):
    """A cell's own features and its neighbours' mean. With no preferred axis, it needs no pole and no edge."""

    def __init__(self) -> None:
        super().__init__(2 * WIDTH, WIDTH)

    def forward(self, cells: Tensor, neighbours: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(torch.cat([cells, neighbours @ cells], dim=3))


class SlotMemory(nn.LSTM):
    """The same LSTM for every slot. Its last input shuts the forget gate when a new cell takes the slot."""

    def __init__(self) -> None:
        super().__init__(WIDTH + 1, WIDTH)
        with torch.no_grad():
            self.get_parameter("weight_ih_l0")[WIDTH : 2 * WIDTH, -1] = -10
            self.get_parameter("bias_hh_l0")[WIDTH : 2 * WIDTH] = torch.linspace(-1, 3.5, WIDTH)

    def forward(self, cells: Tensor, fresh: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        inputs = torch.cat([cells, fresh.to(cells.dtype)], dim=3).flatten(1, 2)
        remembered, after = super().forward(inputs, (state[:1], state[1:]))
        return remembered.view_as(cells), torch.cat(after)


class LiveNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.setting = nn.Sequential(nn.Linear(SETTING_CHANNELS, 64), nn.ReLU())
        self.band_biases, self.band_gates = nn.Linear(64, BAND_WIDTH), nn.Linear(64, BROAD + NARROW + CONTESTED)
        self.cell_biases = nn.Linear(64, WIDTH)
        self.bands = BandConvolution(SOUND_CHANNELS, BAND_WIDTH)
        self.ballots = BandConvolution(BAND_WIDTH, BROAD + NARROW + CONTESTED)
        self.cells = nn.Linear(BROAD + NARROW + SLOT_CHANNELS, WIDTH)
        self.overall = nn.Linear(BROAD + NARROW, WIDTH, bias=False)
        self.convolutions = nn.ModuleList(CellConvolution() for _ in range(3))
        self.memories = nn.ModuleList(SlotMemory() for _ in range(2))
        self.rivals = nn.ModuleList(nn.Linear(16, WIDTH, bias=False) for _ in range(2))
        self.claims, self.winnings = nn.Linear(WIDTH, 1), nn.Linear(CONTESTED, WIDTH, bias=False)
        self.head = nn.Linear(WIDTH, OUTPUTS)
        with torch.no_grad():
            self.head.weight *= 0.2
            self.head.bias[0] = -3.5

    def extract(
        self, closeness: Tensor, sounds: Tensor, slots: Tensor, places: Tensor, setting: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Closeness (T, B, K, F), sounds (T, B, F, ·), slots and places (T, B, K, ·), and setting (B, F, ·)."""
        known, heard = self.setting(setting), setting[..., -1:].to(sounds.dtype)
        bands = torch.relu(self.bands(sounds) + self.band_biases(known))
        ballots = torch.relu(self.ballots(bands)) * (heard * torch.sigmoid(self.band_gates(known)))
        broad, narrow, contested = ballots.split([BROAD, NARROW, CONTESTED], dim=3)
        votes = closeness * closeness
        votes = votes * votes
        totals = ballots.sum(dim=2, keepdim=True)[..., : BROAD + NARROW]
        tallied = [4 * (closeness @ broad) / (totals[..., :BROAD] + 0.3) - 1.5, torch.log(votes @ narrow + 0.3)]
        of_array = self.cell_biases((known * heard).sum(dim=1, keepdim=True) / heard.sum(dim=1, keepdim=True))
        everywhere = self.overall(torch.log(0.2 * totals + 0.3)) + of_array
        x = torch.relu(self.cells(torch.cat([*tallied, slots], dim=3)) + everywhere)

        neighbours, fresh = _neighbours(places).to(x.dtype), slots[..., :1]
        x = x + torch.relu(self.convolutions[0](x, neighbours))
        remembered, first = self.memories[0](x, fresh, state[:2])
        x = 0.5 * x + 2 * remembered
        # The cells that a band votes for share it out by their claims, so a source explains its own false lobes away.
        claims = torch.sigmoid(self.claims(x) - 2)
        winnings = claims * (votes @ (contested / (votes.transpose(2, 3) @ claims + 0.05)))
        rivalry = self.rivals[0](x[..., :16].amax(dim=2, keepdim=True)) + self.winnings(torch.log(winnings + 0.1) + 1)
        x = x + torch.relu(self.convolutions[1](x, neighbours) + rivalry)
        remembered, second = self.memories[1](x, fresh, state[2:])
        x = 0.25 * x + 2 * remembered
        rivalry = self.rivals[1](x[..., :16].amax(dim=2, keepdim=True))
        return x + torch.relu(self.convolutions[2](x, neighbours) + rivalry), torch.cat([first, second])

    def forward(
        self, closeness: Tensor, sounds: Tensor, slots: Tensor, places: Tensor, setting: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """(T, B, K, OUTPUTS), and the next state."""
        features, state = self.extract(closeness, sounds, slots, places, setting, state)
        return self.head(features), state


def _neighbours(places: Tensor) -> Tensor:
    """(T, B, K, K): weights exp(-d^2 / 2) by the distance d in spacings, in rows that sum to a little under 1."""
    with torch.autocast(places.device.type, enabled=False):  # far from the origin, d^2 needs every bit
        halves = 0.5 * (places * places).sum(dim=3, keepdim=True)
        weights = torch.exp((places @ places.transpose(2, 3) - halves - halves.transpose(2, 3)).clamp(min=-20))
        return weights / (weights.sum(dim=3, keepdim=True) + 0.5)
