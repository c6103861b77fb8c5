#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tercel/predictor.h"

namespace tercel {

struct Figure {
  std::string key;  ///< In JSON.
  std::string title;
  double value = 0;
};

/// A data set, and how well a model's results agree with it so far.
class Evaluation {
 public:
  /// Reads `path` in the layout that suits the predictor's task. Fails if nothing in it is
  /// labelled.
  static std::unique_ptr<Evaluation> of(const std::filesystem::path& path,
                                        const Predictor& predictor, const Metadata& metadata);

  virtual ~Evaluation() = default;

  virtual const std::vector<std::string>& files() const = 0;

  /// The result for the file of that number.
  virtual void add(const Result& result, std::size_t file) = 0;

  /// Forgets all results.
  virtual void clear() = 0;

  /// At least two, each from 0 to 1, and the main one first.
  virtual std::vector<Figure> figures() const = 0;

  /// About the main figure of a model that sees nothing.
  virtual double chance() const { return 0; }
};

}  // namespace tercel
