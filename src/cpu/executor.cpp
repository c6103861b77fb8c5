#include "cpu/executor.h"

#include <sys/mman.h>

#include "base/copy_bytes.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/stopwatch.h"
#include "cpu/kernel.h"
#include "cpu/pictures.h"
#include "runtime/plan.h"

namespace tercel::cpu {
namespace {

constexpr Index page_bytes = 4096;

/// Zeroed memory, in huge pages where the system has them: they save misses in the TLB, and being
/// contiguous they spread evenly over the L2 cache.
class Pages {
 public:
  explicit Pages(Index bytes) : size_(round_up(bytes, huge_page) + huge_page) {
    if (fits_in_memory(bytes)) {
      mapping_ = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    if (mapping_ == MAP_FAILED) {
      fail(ErrorKind::out_of_memory,
           "out of memory: a run needs {} MB; try a smaller batch or input",
           ceil_div(bytes, 1000000));
    }
    if (bytes >= huge_page / 4) madvise(mapping_, size_, MADV_HUGEPAGE);
  }
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { munmap(mapping_, size_); }

  std::byte* data() const {
    return reinterpret_cast<std::byte*>(
        round_up(reinterpret_cast<std::uintptr_t>(mapping_), huge_page));
  }

 private:
  static constexpr Index huge_page = Index{2} << 20;

  Index size_;
  void* mapping_ = MAP_FAILED;
};

const CpuKernel& kernel_of(const Step& step) { return static_cast<const CpuKernel&>(*step.kernel); }

Index scratch_bytes(const Plan& plan) {
  Index most = 0;
  for (const Step& step : plan.steps) {
    if (step.kernel) most = std::max(most, kernel_of(step).scratch_bytes());
  }
  return round_up(most, page_bytes);
}

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(const Plan& plan, const Microkernels& micro, ThreadPool& pool)
      : plan_(plan),
        micro_(micro),
        pool_(pool),
        memory_(plan.arena_bytes + pool.threads() * scratch_bytes(plan)) {
    std::byte* next = memory_.data();
    for (int thread = 0; thread < pool.threads(); ++thread, next += scratch_bytes(plan)) {
      scratch_.push_back(next);
    }
    for (const Buffer& buffer : plan.buffers) {
      const bool is_constant = buffer.kind == Buffer::Kind::constant;
      buffers_.push_back(is_constant ? const_cast<std::byte*>(buffer.constant.bytes().data())
                                     : next + buffer.arena_offset);
    }
  }

  void set_input(int buffer, const TensorView& tensor) override {
    if (tensor.memory != Memory::host) fail("the CPU cannot read an input that is in GPU memory");
    buffers_[buffer] = static_cast<std::byte*>(const_cast<void*>(tensor.data));
  }

  void set_pictures(int buffer, const PictureBatch& batch) override {
    if (!pictures_) pictures_.emplace(batch, micro_, pool_);
    buffers_[buffer] = pictures_->fill(batch);
  }

  void run(std::size_t first, std::size_t last) override {
    std::atomic<Fault> fault = Fault::none;
    const Frame frame{buffers_, scratch_, pool_, fault};
    for (const Step& step : std::span(plan_.steps).subspan(first, last - first)) {
      kernel_of(step).run(frame);
      if (fault != Fault::none) fail("{}: {}", step.nodes.front()->describe(), to_string(fault));
    }
  }

  const std::byte* read(int buffer, Memory memory) override {
    if (memory != Memory::host) fail("the CPU cannot leave an output in GPU memory");
    return buffers_[buffer];
  }

  void write(int buffer, std::span<const std::byte> bytes) override {
    copy_bytes(bytes, buffers_[buffer]);
  }

  double time(std::size_t first, std::size_t last, int repeats) override {
    const Stopwatch watch;
    for (int i = 0; i < repeats; ++i) run(first, last);
    return watch.seconds() / repeats;
  }

 private:
  const Plan& plan_;
  const Microkernels& micro_;
  ThreadPool& pool_;
  Pages memory_;
  std::vector<std::byte*> buffers_;
  std::vector<Scratch> scratch_;
  std::optional<PictureInput> pictures_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(const Plan& plan, const Microkernels& micro,
                                        ThreadPool& pool) {
  return std::make_unique<CpuExecutor>(plan, micro, pool);
}

}  // namespace tercel::cpu
