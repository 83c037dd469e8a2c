// Has SPIRV-Cross turn each shader that is named into GLSL, and prints that or the refusal.
#include <cstdio>

#include "spirv_glsl.hpp"

int main(int count, char **names) {
  for (int at = 1; at < count; at++) {
    std::vector<uint32_t> words(1 << 16);
    FILE *file = std::fopen(names[at], "rb");
    if (!file)
      return 1;
    words.resize(std::fread(words.data(), 4, words.size(), file));
    std::fclose(file);
    // Loading the program would otherwise be most of what it does.
    for (int round = 0; round < 20; round++) {
      try {
        std::string text = spirv_cross::CompilerGLSL(words).compile();
        if (!round)
          std::puts(text.c_str());
      } catch (const std::exception &refusal) {
        std::puts(refusal.what());
      }
    }
  }
}
