"""The live network. Shapes: T steps, F bands, K slots that each hold a cell of the grid, and channels last."""
