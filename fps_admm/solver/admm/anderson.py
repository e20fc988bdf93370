"""Anderson acceleration of a fixed-point iteration, with a safeguard."""

import math

import numpy as np


class Anderson:
    """Extrapolates from the last ``memory`` residuals of an array, which it modifies in place."""

    def __init__(self, state: np.ndarray, memory: int) -> None:
        self._state, self._memory = state.reshape(-1), memory
        self._residuals = np.empty((memory, state.size), state.dtype)
        self._images = np.empty_like(self._residuals)
        self._previous = np.empty_like(self._state)
        self._gram, self._ones = np.empty((memory, memory)), np.ones(memory)
        self._ridge = 1 + max(1e3 * float(np.finfo(state.dtype).eps), 1e-11)
        self._max_step_norm = 0.0
        self.clear_history()

    def clear_history(self) -> None:
        """Discard the residuals, as is required when the fixed-point map has changed."""
        self._count = -1

    def extrapolate_state(self) -> None:
        """Replace the state by an estimate of the fixed point. Call it before each step."""
        if self._count >= 0:
            self._combine_images()
        else:
            self._max_step_norm = float(np.linalg.norm(self._state))
        self._count += 1
        self._previous[:] = self._state

    def _combine_images(self) -> None:
        slot, last = self._count % self._memory, (self._count - 1) % self._memory
        used = min(self._count + 1, self._memory)
        residual = np.subtract(self._state, self._previous, out=self._residuals[slot])
        products = self._residuals[:used] @ residual
        squared_norm = float(products[slot])
        if self._count > 1 and squared_norm > 4 * self._gram[last, last]:
            # An unaccelerated step never increases the residual, so undo the last extrapolation.
            self._state[:] = self._images[last]
            self.clear_history()
            return
        self._gram[slot, :used] = self._gram[:used, slot] = products
        self._gram[slot, slot] = squared_norm * self._ridge + 1e-300
        self._images[slot] = self._state
        if used > 1 and squared_norm > 1e-30:
            weights = np.linalg.solve(self._gram[:used, :used], self._ones[:used] * squared_norm)
            weights /= weights.sum()
            weights[slot] -= 1
            step = np.dot(weights.astype(residual.dtype), self._images[:used], out=self._previous)
            # Nearly equal residuals give an arbitrarily long step, so its norm is limited.
            if (step_norm := math.sqrt(step @ step)) > self._max_step_norm:
                step *= self._max_step_norm / step_norm
            self._state += step
