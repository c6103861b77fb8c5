#pragma once

// nvinfer's secondary models. Unlike those of --then, they come after the tracker, choose among the
// objects, and need not look at one again in every frame.

#include "video/analysis/network.h"

namespace tercel::video {

/// A frame, and objects that one model has found in it.
struct Scene {
  int stream = 0;
  Index frame = 0;
  ImageView image;
  Result* objects = nullptr;
};

class Secondaries {
 public:
  /// Returns a line that describes it.
  std::string add(const ModelConfig& config);

  /// Adds what the models find to the objects, which are those of the model with this
  /// `gie-unique-id`. Each stream's scenes come in order.
  void follow(std::span<const Scene> scenes, int model_id);

  /// For when ids start again.
  void forget_objects();

 private:
  /// What was last found in a tracked object.
  struct Memory {
    Index inferred = 0;  ///< Frames' numbers.
    Index seen = 0;
    float area = 0;
    Box box;
    std::optional<Result> finding;
  };

  struct Model {
    int id;
    ObjectFilter filter;
    Network network;
    std::map<int, std::map<int, Memory>> memories;  ///< By stream, and by id.
    bool is_busy = false;                           ///< So that none runs on its own objects.

    bool wants(const Result& objects, std::size_t row) const;

    /// Whether the object is to be looked at now, which is then remembered.
    bool is_due(const Scene& scene, std::size_t row);
    void add_findings(const Scene& scene, std::map<std::size_t, Result> fresh);
  };

  void follow(std::span<const Scene> scenes, int model_id, std::size_t first_for_any);
  void run(std::size_t position, std::span<const Scene> scenes);

  std::vector<Model> models_;
};

}  // namespace tercel::video
