#pragma once

#include <map>
#include <vector>

#include "cuda/kernel.h"
#include "runtime/plan.h"

namespace tercel::cuda {

/// Every step with a kernel has this back end's kind.
inline Kernel& kernel_of(const Step& step) { return static_cast<Kernel&>(*step.kernel); }

/// The memory and the streams in which a plan runs, for a session or for the tuner.
class Workspace {
 public:
  Workspace(const Gpu& gpu, const Plan& plan);

  /// Copies and graphs go in this stream.
  cudaStream_t stream() const { return lanes_.front().get(); }

  std::byte* buffer(int index) const { return buffers_[index]; }

  /// Gives the inputs memory of their own. Graphs recorded so far still read the arena.
  void move_inputs_apart();

  /// Sets every byte of the arena and the inputs.
  void fill(int byte);

  /// The steps in [first, last), `copies` times over, with their kernels as they are now chosen.
  ExecutableGraph record(std::size_t first, std::size_t last, int copies = 1);

  void launch(const ExecutableGraph& graph) const;

  /// Seconds for `launches` in a row.
  double time(const ExecutableGraph& graph, int launches) const;

  /// Makes what comes next in one stream wait for all that is now in another.
  void order(cudaStream_t earlier, cudaStream_t later) const;

  /// Whether any kernel may find fault with its data.
  bool checks_data() const { return fault_ != nullptr; }

  /// Fails if one has since the last call. The stream must have been waited for.
  void expect_no_fault();

 private:
  void enqueue(std::size_t first, std::size_t last);
  void launch_step(std::size_t index, cudaStream_t stream) const;

  const Gpu& gpu_;
  const Plan& plan_;
  DeviceMemory memory_;                         ///< The arena, then constants and scratch space.
  std::map<std::size_t, DeviceMemory> inputs_;  ///< By buffer, once they are apart.
  std::vector<std::byte*> buffers_;
  std::vector<std::byte*> scratch_;  ///< For each step.
  std::vector<bool> backwards_;
  PinnedMemory fault_;  ///< A FaultReport's word, which the host can read without a copy.
  std::vector<Stream> lanes_;
  Event marker_ = create_event();
  Event start_ = create_event(true);
  Event end_ = create_event(true);
};

}  // namespace tercel::cuda
