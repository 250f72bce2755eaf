/* The words of the file that a runner works on. */
#include <stdio.h>
#include <stdlib.h>

#define MUST(ok) ((ok) ? (void)0 : (fprintf(stderr, "failed: %s\n", #ok), exit(1)))

static unsigned file_words[1 << 22];

/* Returns their size in bytes. */
static size_t load(const char *path) {
  FILE *file = fopen(path, "rb");
  MUST(file);
  size_t size = fread(file_words, 1, sizeof file_words, file);
  MUST(feof(file) && fclose(file) == 0);
  return size;
}

static int save(const char *path, size_t size) {
  FILE *file = fopen(path, "wb");
  MUST(file && fwrite(file_words, 1, size, file) == size);
  return fclose(file);
}
