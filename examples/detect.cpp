// From a photo to a picture with boxes:  example_detect MODEL PHOTO OUT.jpg

#include <tercel/hub.h>
#include <tercel/vision.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: example_detect MODEL PHOTO OUT.jpg\n", stderr);
    return 2;
  }
  try {
    tercel::Detector detector(tercel::Engine::load(tercel::find_model(argv[1])));
    tercel::Image photo = tercel::Image::load(argv[2]);
    const std::vector<tercel::Detection> found = detector.detect(photo);
    for (const tercel::Detection& it : found) std::printf("%s %.2f\n", it.label.c_str(), it.score);
    tercel::draw(photo, found);
    photo.save(argv[3]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
