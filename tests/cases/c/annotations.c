// Annotations let C structs point into any memory.
#include <stdint.h>

#include "check.h"

#define CHANNELS 3
enum Kind { NUMBER, TEXT, PAIR };

struct Value {
  unsigned kind : 2;
  union {
    double number;
    char* text HPVM_WHEN(kind == TEXT) HPVM_STRING;
    struct {
      struct Value* left HPVM_COUNT(1);
      struct Value* right HPVM_COUNT(1);
    } pair HPVM_WHEN(kind == PAIR);
  } as;
};

/* A third party's. */
struct Foreign {
  int type;
  union {
    int* numbers;
    long id;
  } u;
  size_t size;
};
HPVM_ANNOTATE(struct Foreign, u.numbers, HPVM_WHEN(type == 'n') HPVM_COUNT(size / sizeof(int)));

struct Image {
  struct {
    int rows, cols;
  } shape;
  uint8_t* pixels HPVM_COUNT(shape.rows* shape.cols* CHANNELS);
  void* weights HPVM_AS(uint16_t) HPVM_COUNT(shape.rows);
  void* bytes HPVM_COUNT(2);
  char** names HPVM_COUNT(shape.cols) HPVM_STRING;
  struct Value values[4] HPVM_COUNT(used);
  int used;
  struct Foreign foreign[2];
  FILE* log HPVM_SKIP;
  void* cookie HPVM_OPAQUE;
};

int main(int argc, char** argv) {
  if (argc == 1) {
    uint8_t pixels[18] = {[17] = 9};
    uint16_t weights[3] = {1, 2, 3};
    int numbers[2] = {4, 5};
    char first[] = "first";
    char* names[2] = {first, first + 1};
    struct Value leaf = {TEXT, {.text = first}};
    struct Image image;
    memset(&image, 0xEE, sizeof image);
    image.shape.rows = 3;
    image.shape.cols = image.used = 2;
    image.pixels = pixels;
    image.weights = weights;
    image.bytes = pixels + 16;
    image.names = names;
    image.values[0] = (struct Value){NUMBER, {.number = 2.5}};
    image.values[1] = (struct Value){PAIR, {.pair = {&leaf, &image.values[0]}}};
    image.foreign[0] = (struct Foreign){'n', {.numbers = numbers}, sizeof numbers};
    image.foreign[1] = (struct Foreign){'i', {.id = 77}, 0};
    image.log = stderr;
    image.cookie = (void*)0x1234;
    test_send(hpvm_do_snapshot(&image), argv[0]);
  }
  const struct Image* image = use_on_device(const struct Image, test_receive());
  CHECK(image->pixels[17] == 9 && image->bytes == image->pixels + 16);
  CHECK(((uint16_t*)image->weights)[2] == 3 && image->names[1] == image->names[0] + 1);
  CHECK(image->values[1].as.pair.left->as.text == image->names[0]);
  CHECK(image->values[1].as.pair.right == image->values && image->values[0].as.number == 2.5);
  CHECK(strcmp(image->names[0], "first") == 0 && image->values[3].kind == 0);
  CHECK(image->foreign[0].u.numbers[1] == 5 && image->foreign[1].u.id == 77);
  CHECK(image->log == NULL && image->cookie == (void*)0x1234);
}
