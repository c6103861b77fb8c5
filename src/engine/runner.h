#pragma once

#include "engine/loaded_model.h"
#include "runtime/session.h"

namespace tercel {

TensorTypes types_of(std::span<const Tensor> tensors);
std::vector<TensorView> views_of(std::span<const Tensor> tensors);

/// Runs one program for one thread, cutting the inputs and joining the outputs if it has slices.
class Runner {
 public:
  explicit Runner(Program program);

  const Program& program() const { return program_; }
  Session& session() { return session_; }

  /// `inputs` have the program's types. The results are good until the next run.
  const std::vector<TensorView>& run(std::span<const TensorView> inputs, Memory outputs);

  /// As Context::enqueue.
  void enqueue(std::span<const TensorView> inputs, void* stream,
               const Context::Allocator& allocate);

  /// Hands the session one slice of `inputs`.
  void set_slice(std::span<const TensorView> inputs, Index slice);

 private:
  void append(std::size_t output, const TensorView& part, bool is_first);

  Program program_;
  Session session_;
  std::vector<TensorView> slice_;
  std::vector<TensorView> joined_;
  std::vector<std::vector<std::byte>> joined_bytes_;
};

}  // namespace tercel
