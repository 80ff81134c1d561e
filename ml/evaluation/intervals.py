import math

Z_95 = 1.959963984540054


def wilson(count: int, total: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a proportion."""
    centre = count + Z_95**2 / 2
    half = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4)
    return max(0.0, (centre - half) / (total + Z_95**2)), min(1.0, (centre + half) / (total + Z_95**2))
