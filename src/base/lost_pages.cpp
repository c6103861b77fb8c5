#include "base/lost_pages.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <mutex>

namespace tercel {

/// In a list that only grows, since a signal handler can take no lock. Free ones are used again.
struct GuardedRange {
  std::atomic<bool> is_taken = true;
  std::atomic<void*> start = nullptr;
  std::atomic<std::size_t> size = 0;
  std::atomic<bool> is_lost = false;
  GuardedRange* next = nullptr;
};

namespace {

std::atomic<GuardedRange*> guarded_ranges = nullptr;
struct sigaction earlier_action;

void on_bus_error(int number, siginfo_t* fault, void* context) {
  for (GuardedRange* range = guarded_ranges; range != nullptr; range = range->next) {
    const auto distance = reinterpret_cast<std::uintptr_t>(fault->si_addr) -
                          reinterpret_cast<std::uintptr_t>(range->start.load());
    if (distance >= range->size) continue;
    range->is_lost = true;
    constexpr int zeros_in_place = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(range->start, range->size, PROT_READ, zeros_in_place, -1, 0) != MAP_FAILED) return;
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    return earlier_action.sa_sigaction(number, fault, context);
  }
  sigaction(SIGBUS, &earlier_action, nullptr);
  raise(SIGBUS);
}

GuardedRange& take_range() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGBUS, &action, &earlier_action);
  });
  for (GuardedRange* range = guarded_ranges; range != nullptr; range = range->next) {
    if (!range->is_taken.exchange(true)) return *range;
  }
  auto* range = new GuardedRange{.next = guarded_ranges};
  while (!guarded_ranges.compare_exchange_weak(range->next, range)) {
  }
  return *range;
}

}  // namespace

LostPages::LostPages(void* start, std::size_t size) : range_(take_range()) {
  range_.is_lost = false;
  range_.start = start;
  range_.size = size;
}

LostPages::~LostPages() {
  range_.size = 0;
  range_.is_taken = false;
}

bool LostPages::any() const { return range_.is_lost; }

}  // namespace tercel
