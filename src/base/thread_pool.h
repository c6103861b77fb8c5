#pragma once

#include <atomic>

#include "base/index.h"

namespace tercel {

/// Threads that help a caller through a numbered list of tasks. They spin for a moment after each
/// list, because the next layer's is about to come, and then sleep. A child of `fork` gets new
/// ones.
class ThreadPool {
 public:
  /// `threads` counts the caller's. Zero means `available_cores()`.
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int threads() const { return threads_; }

  /// Calls `work(task, thread)`, which must not throw, for each task below `count`. Every thread
  /// starts on its own contiguous share, in order, and then takes from those that lag. Any number
  /// of callers may use the pool at once: one that finds it taken does its tasks alone, as thread
  /// 0.
  template <class Work>
  void for_each(Index count, const Work& work) {
    run({count, &work, [](const void* context, Index task, int thread) {
           (*static_cast<const Work*>(context))(task, thread);
         }});
  }

 private:
  struct Job {
    Index count = 0;
    const void* context = nullptr;
    void (*call)(const void* context, Index task, int thread) = nullptr;
  };
  class Crew;

  void run(const Job& job);
  Crew& crew();

  int threads_;
  std::atomic<Crew*> crew_;  ///< Owned, unless `fork` left its threads behind.
};

}  // namespace tercel
