#include "base/thread_pool.h"

#include <pthread.h>

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "base/cores.h"

namespace tercel {
namespace {

/// Waking a sleeper takes 15 us, which no layer should pay; spinning for long starves other work.
constexpr std::chrono::microseconds spin_time{300};

/// Kernels keep little on the stack, and the default of 8 MB counts against a limit on memory.
constexpr std::size_t stack_bytes = std::size_t{512} << 10;

/// How many calls of `fork` lie between the first pool's process and this one.
int fork_depth() {
  static std::atomic<int> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

/// Whether `ready` came true within `spin_time`.
template <class Ready>
bool spin_until(const Ready& ready) {
  if (ready()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 64; ++i) {
      if (ready()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#elif defined(__aarch64__)
      asm volatile("isb");
#endif
    }
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

/// The threads of one process. A job never waits for a helper to arrive, only for those that did
/// to leave, so one that is asleep or descheduled costs nothing but its help.
class ThreadPool::Crew {
 public:
  explicit Crew(int threads) : shares_(threads) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    const auto start = [](void* crew) -> void* {
      static_cast<Crew*>(crew)->serve();
      return nullptr;
    };
    helpers_.reserve(threads);
    for (int i = 1; i < threads; ++i) {
      // If the system refuses a thread, the others take its share.
      pthread_t helper{};
      if (pthread_create(&helper, &attributes, start, this) == 0) helpers_.push_back(helper);
    }
    pthread_attr_destroy(&attributes);
  }

  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    stopping_ = true;
    announce(next_job);
    for (const pthread_t helper : helpers_) pthread_join(helper, nullptr);
  }

  bool is_in_this_process() const { return fork_depth_ == fork_depth(); }

  /// Returns false, with nothing done, if another caller has the crew.
  bool try_run(const Job& job) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    job_ = job;
    const Index threads = std::ssize(shares_);
    for (Index i = 0; i < threads; ++i) {
      shares_[i].next.store(ceil_div(job.count * i, threads), std::memory_order_relaxed);
      shares_[i].end = ceil_div(job.count * (i + 1), threads);
    }
    announce(next_job + open);
    work(0);
    state_ -= open;
    while (!spin_until([&] { return state_ % open == 0; })) std::this_thread::yield();
    taken_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // `state_` holds, from its lowest bit: the helpers inside the job, whether they may enter, and
  // the job's number.
  static constexpr std::uint64_t open = std::uint64_t{1} << 20;
  static constexpr std::uint64_t next_job = open * 2;

  struct alignas(64) Share {
    std::atomic<Index> next = 0;
    Index end = 0;
  };

  void announce(std::uint64_t change) {
    state_ += change;
    if (sleepers_ == 0) return;
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }

  void work(int thread) {
    for (std::size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(thread + i) % shares_.size()];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        const Index task = share.next.fetch_add(1, std::memory_order_relaxed);
        if (task < share.end) job_.call(job_.context, task, thread);
      }
    }
  }

  void serve() {
    const int thread = ++started_;
    std::uint64_t last_job = 0;
    const auto has_news = [&] { return state_ / next_job != last_job; };
    while (!stopping_) {
      if (!spin_until(has_news)) {
        std::unique_lock lock(mutex_);
        ++sleepers_;
        wake_.wait(lock, has_news);
        --sleepers_;
      }
      const std::uint64_t state = state_++;
      last_job = state / next_job;
      if ((state & open) != 0) work(thread);
      --state_;
    }
  }

  alignas(64) std::atomic<std::uint64_t> state_ = 0;
  Job job_;
  alignas(64) std::vector<Share> shares_;
  std::vector<pthread_t> helpers_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> started_ = 0;
  std::atomic<int> sleepers_ = 0;
  int fork_depth_ = fork_depth();
  alignas(64) std::atomic<bool> taken_ = false;
  std::mutex mutex_;
  std::condition_variable wake_;
};

ThreadPool::ThreadPool(int threads)
    : threads_(threads > 0 ? threads : available_cores()), crew_(new Crew(threads_)) {}

ThreadPool::~ThreadPool() {
  const Crew* crew = crew_;
  if (crew->is_in_this_process()) delete crew;
}

ThreadPool::Crew& ThreadPool::crew() {
  Crew* current = crew_;
  if (current->is_in_this_process()) return *current;
  // The parent's crew is abandoned: its threads cannot be joined, and its locks may be held.
  auto fresh = std::make_unique<Crew>(threads_);
  return crew_.compare_exchange_strong(current, fresh.get()) ? *fresh.release() : *current;
}

void ThreadPool::run(const Job& job) {
  if (threads_ > 1 && job.count > 1 && crew().try_run(job)) return;
  for (Index task = 0; task < job.count; ++task) job.call(job.context, task, 0);
}

}  // namespace tercel
