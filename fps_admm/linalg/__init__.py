"""Linear algebra that is independent of FPS: symmetric matrices, eigenpairs and their bounds."""
