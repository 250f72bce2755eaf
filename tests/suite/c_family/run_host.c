#define NO_GRID
#include "file.h"
#include "replay.h"

int main(int argc, char **argv) {
  size_t size = load(argv[argc - 1]);
  unsigned stage[STAGE_WORDS];
  for (unsigned i = 0; i < file_words[0]; i++) replay(file_words, i, stage);
  return save(argv[argc - 1], size);
}
