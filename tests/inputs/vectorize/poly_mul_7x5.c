// A product of polynomials.

#include <stdint.h>

void kernel(const uint32_t *restrict a, const uint32_t *restrict b, uint32_t *restrict out) {
  for (int i = 0; i < 11; i++) {
    uint32_t sum = 0;
    for (int k = 0; k < 5; k++)
      if (i - k >= 0 && i - k < 7) sum += a[i - k] * b[k];
    out[i] = sum;
  }
}
