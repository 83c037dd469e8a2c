int count(const char *text, int limit) {
  int words = 0;
  for (int i = 0; i < limit && text[i]; i++)
    words += text[i] == ' ' ? 2 : text[i] > 'z';
  return words;
}
