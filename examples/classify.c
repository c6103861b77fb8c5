// Names what a photo shows, from C:  example_classify MODEL PHOTO
//
// Against an installed tercel:  cc classify.c -ltercel

#include <stdio.h>
#include <tercel/c_api.h>

int main(int argc, char** argv) {
  if (argc != 3) {
    fputs("usage: example_classify MODEL PHOTO\n", stderr);
    return 2;
  }
  tercel_engine* engine = tercel_engine_load(argv[1], NULL);
  tercel_classifier* classifier = engine ? tercel_classifier_create(engine, 3) : NULL;
  const tercel_image* photo = classifier ? tercel_image_load(argv[2]) : NULL;
  size_t count = 0;
  const tercel_result* best = photo ? tercel_classify(classifier, photo, &count) : NULL;

  const int status = best ? 0 : 1;
  if (!best) fprintf(stderr, "%s\n", tercel_last_error());
  for (size_t i = 0; best && i < count; ++i) printf("%s %.2f\n", best[i].label, best[i].score);

  tercel_image_free(photo);
  tercel_classifier_free(classifier);
  tercel_engine_free(engine);
  return status;
}
