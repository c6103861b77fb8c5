#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "ops/primitive.h"

namespace tercel {

struct PictureBatch;
struct Plan;

/// Told how much of some long work is done. May be empty.
using ReportProgress = std::function<void(std::size_t done, std::size_t total)>;

/// Nodes in running order, each the only reader of the one before, through its input 0.
using Chain = std::span<const Node* const>;

/// A compiled chain. Immutable, and shared by every session of its plan. Each back end derives its
/// own kind, which only its executor runs.
class Kernel {
 public:
  virtual ~Kernel() = default;

  /// The method and tile, for profiles: "winograd F(4,3)", "wgmma 128x64".
  virtual std::string name() const = 0;
};

/// The memory and the threads or stream with which one session runs one plan. Work may still be in
/// flight when a call returns, unless the call hands data to the host.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Makes `tensor`, whose type is already checked, the contents of an input's buffer. The caller
  /// keeps it alive and unchanged until the run's outputs have been read.
  virtual void set_input(int buffer, const TensorView& tensor) = 0;

  /// Instead of that, resamples pictures into the buffer. Unless overridden, the reference does it.
  virtual void set_pictures(int buffer, const PictureBatch& batch);

  /// Where inputs lie in the arena, a run may write over them. This moves them out of harm's way,
  /// so that runs can be repeated for timing. They must then be set anew.
  virtual void keep_inputs() {}

  /// Runs the steps in [first, last), all of which have kernels.
  virtual void run(std::size_t first, std::size_t last) = 0;

  /// Waits for the work so far.
  virtual void wait() {}

  /// Waits for the work so far, and returns the start of a buffer as `memory` sees it. The address
  /// is good until the next run.
  virtual const std::byte* read(int buffer, Memory memory) = 0;

  /// Fills the start of a buffer from the host.
  virtual void write(int buffer, std::span<const std::byte> bytes) = 0;

  /// Mean seconds that one `run(first, last)` takes, of `repeats` in a row, by the device's clock.
  virtual double time(std::size_t first, std::size_t last, int repeats) = 0;
};

/// What the compiler must know about a back end to lay tensors out for it.
struct BackendTraits {
  std::string name;          ///< For people: "CPU (AVX2, 2 threads)", "NVIDIA H100".
  DType dtype = DType::f32;  ///< How the activations of convolutions and pools are stored.
  Index alignment = 1;       ///< Pixels and rows start at multiples of this many elements.
  int lanes = 1;             ///< How many independent steps may run side by side.

  /// Whether to leave a cache line between pixels whose size is a multiple of 1 KB. Without it,
  /// neighbours compete for a few sets of a CPU's caches.
  bool spreads_pixels = false;

  /// Whether inputs are copied in, and so have a place in the arena until their last use.
  bool copies_inputs = false;

  /// Whether layers round the floats that they multiply, as TF32 and BF16 do.
  bool rounds_floats = false;
};

/// A kind of hardware at one precision. It outlives its plans. The compiler makes one call at a
/// time, except that executors may be created at any time from any thread.
///
/// Kernels are handed views that meet the Needs of their primitives (ops/primitive.h), with bytes
/// aligned to the same addresses as floats. A kernel writes the elements of its output and nothing
/// between them, and no tensor is empty.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual const BackendTraits& traits() const = 0;

  /// How many leading nodes of `chain` one kernel can run: 0 leaves the first to the reference.
  /// Types are known, views are not yet. Each node `has_kernels_for` its types, and copies
  /// (Pointwise, and Convert between integers) must be accepted.
  virtual std::size_t accepts(Chain chain) const = 0;

  /// Whether the kernel for this accepted chain reads its first input with any strides, as f32 or
  /// `traits().dtype`. First layers do, which saves converting the caller's image.
  virtual bool reads_any_layout(Chain chain) const = 0;

  /// The same for its output. Last layers that do can write the caller's tensor themselves.
  virtual bool writes_any_layout(Chain /*chain*/) const { return false; }

  /// What this back end's kernel needs of an input, where that is less than the primitive states.
  virtual Need input_need(const Node& node, std::size_t index) const {
    return node.as<Primitive>()->input_need(node, index);
  }

  /// Compiles an accepted chain. The values inside it have no views.
  virtual std::unique_ptr<Kernel> compile(Chain chain) = 0;

  /// The last word on a plan whose kernels and memory are settled: the place to tune it as a whole.
  virtual void finish(Plan& /*plan*/, const ReportProgress& /*progress*/) {}

  /// `plan` outlives the executor.
  virtual std::unique_ptr<Executor> create_executor(const Plan& plan) = 0;
};

}  // namespace tercel
