// The C API of the first release. A program that was compiled then must run too, so this also holds
// the structs to their layout.

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tercel/c_api.h>

#define CHECK(condition) check(condition, #condition)

static void check(bool holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "not so: %s (%s)\n", condition, tercel_last_error());
  exit(1);
}

static void layout(void) {
  CHECK(sizeof(tercel_tensor) == 40 && offsetof(tercel_tensor, data) == 8);
  CHECK(offsetof(tercel_tensor, dtype) == 16 && offsetof(tercel_tensor, memory) == 20);
  CHECK(offsetof(tercel_tensor, shape) == 24 && offsetof(tercel_tensor, rank) == 32);
  CHECK(sizeof(tercel_image) == 24 && offsetof(tercel_image, width) == 8);
  CHECK(offsetof(tercel_image, height) == 12 && offsetof(tercel_image, row_bytes) == 16);
  CHECK(sizeof(tercel_result) == 32 && offsetof(tercel_result, score) == 4);
  CHECK(offsetof(tercel_result, x1) == 8 && offsetof(tercel_result, y2) == 20);
  CHECK(offsetof(tercel_result, label) == 24);
  CHECK(TERCEL_F32 == 1 && TERCEL_BF16 == 16 && TERCEL_HOST == 0 && TERCEL_DEVICE == 1);
}

static void tensors(void) {
  const char* options[] = {"device", "cpu", "precision", "fp32", "threads", "1", NULL};
  tercel_engine* engine = tercel_engine_load("double.onnx", options);
  size_t count = 0;
  CHECK(engine != NULL && tercel_engine_save(engine, "double.tercel"));
  CHECK(tercel_engine_inputs(engine, &count)[0].shape[0] == -1 && count == 1);
  CHECK(strcmp(tercel_engine_outputs(engine, &count)[0].name, "y") == 0);

  tercel_context* context = tercel_context_create(engine);
  tercel_engine_free(engine);
  const float x[] = {1, 2};
  const int64_t shape[] = {1, 2};
  const tercel_tensor input = {.data = x, .dtype = TERCEL_F32, .shape = shape, .rank = 2};
  const tercel_tensor* outputs = tercel_run(context, &input, 1, TERCEL_HOST);
  CHECK(outputs != NULL && ((const float*)outputs[0].data)[1] == 4);
  tercel_context_free(context);
  CHECK(!tercel_engine_load("missing.onnx", NULL) && strstr(tercel_last_error(), "missing.onnx"));
}

static void classes(void) {
  const char* options[] = {"tercel.channels", "bgr", NULL};
  tercel_engine* engine = tercel_engine_load("colours.onnx", options);
  tercel_classifier* classifier = tercel_classifier_create(engine, 2);
  const uint8_t red[] = {255, 0, 0};
  const tercel_image pixel = {red, 1, 1, 3};
  size_t count = 0;
  const tercel_result* best = tercel_classify(classifier, &pixel, &count);
  CHECK(best != NULL && count == 2 && best[0].class_id == 2 && best[1].score < best[0].score);
  tercel_classifier_free(classifier);
  tercel_engine_free(engine);
}

static void objects(void) {
  tercel_engine* engine = tercel_engine_load("boxes.onnx", NULL);
  tercel_detector* detector = tercel_detector_create(engine, -1, -1);
  const tercel_image* photo = tercel_image_load("blue.png");
  size_t count = 0;
  const tercel_result* found = tercel_detect(detector, photo, &count);
  char lines[200] = "";
  for (const tercel_result* it = found; it != NULL && it != found + count; ++it) {
    const size_t used = strlen(lines);
    snprintf(lines + used, sizeof lines - used, "%d %s %g %g %g %g %g;", it->class_id, it->label,
             it->score, it->x1, it->y1, it->x2, it->y2);
  }
  CHECK(strcmp(lines, "16 dog 0.75 8 8 32 32;0 person 0.5 40 40 60 60;") == 0);
  tercel_image_free(photo);
  tercel_detector_free(detector);
  tercel_engine_free(engine);
}

int main(void) {
  CHECK(strchr(tercel_version(), '.') != NULL);
  layout();
  tensors();
  classes();
  objects();
  puts("ok");
  return 0;
}
