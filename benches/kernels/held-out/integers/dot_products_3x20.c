// kernel: type=int32_t a=60 b=20 out=3
// Three long sums of products.

#include <stdint.h>

void kernel(const int32_t *restrict a, const int32_t *restrict b, int32_t *restrict out) {
  for (int r = 0; r < 3; r++) {
    uint32_t sum = 0;
    for (int k = 0; k < 20; k++) sum += (uint32_t)a[20 * r + k] * (uint32_t)b[k];
    out[r] = (int32_t)sum;
  }
}
