// kernel: type=float a=812 b=812 out=812
// Lays pixels with premultiplied alpha over others.

int count = 203;  // not const, so no compiler knows it

void kernel(const float *restrict a, const float *restrict b, float *restrict out) {
  for (int i = 0, n = count; i < n; i++)
    for (int c = 0; c < 4; c++) out[4 * i + c] = a[4 * i + c] + b[4 * i + c] * (1 - a[4 * i + 3]);
}
