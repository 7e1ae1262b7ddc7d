// Golden model of a rank filter: the median of a window, and how far its samples spread.
#include <algorithm>
#include <cstdint>

namespace dsp {

// The median is the upper of the two middle samples. The spread is between the quartiles.
template <typename Sample, int N>
Sample median(const Sample *window, std::uint16_t *spread) {
  Sample sorted[N];
  std::copy(window, window + N, sorted);
  std::sort(sorted, sorted + N);
  *spread = sorted[3 * N / 4] - sorted[N / 4];
  return sorted[N / 2];
}

}  // namespace dsp
