"""The interface of every system in the inference benchmarks."""

import time
from abc import ABC, abstractmethod

# Start and end character offsets, and the label.
type Span = tuple[int, int, str]


class System(ABC):
    """Converts texts to entity spans."""

    @abstractmethod
    def tag_texts(self, texts: list[str], batch_tokens: int) -> list[list[Span]]:
        """Tag in bulk. `batch_tokens` is a peer's batch size, padding included."""

    def tag_text(self, text: str) -> list[Span]:
        return self.tag_texts([text], 4096)[0]

    def measure_latencies(self, texts: list[str]) -> list[float]:
        latencies = []
        for text in texts:
            start_time = time.perf_counter()
            self.tag_text(text)
            latencies.append(time.perf_counter() - start_time)
        return latencies
