"""From audio to the live network's input, by the same code in training and in use.

Shapes: M microphones, T steps, B bins, F bands of a few bins each, G cells of the grid, K slots.
"""
