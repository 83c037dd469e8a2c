// kernel: type=float a=10 b=10 out=10 overlap=1
// Ten lengths, without `restrict`.

void kernel(const float *a, const float *b, float *out) {
  for (int i = 0; i < 10; i++) out[i] = __builtin_sqrtf(a[i] * a[i] + b[i] * b[i]);
}
