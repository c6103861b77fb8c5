#include "video/streams.h"

#include <algorithm>
#include <future>

#include "base/cores.h"
#include "base/stopwatch.h"
#include "video/analysis/secondary.h"
#include "video/analysis/timeline.h"
#include "video/channel.h"
#include "video/sources/feed.h"
#include "vision/pipeline.h"

namespace tercel::video {
namespace {

/// How the primary model's work is shared out.
struct Crew {
  int workers = 1;
  int threads = 0;  ///< Of each, or 0 for one a core.
  int batch = 1;
};

Crew crew_for(const Job& job) {
  const ModelConfig& model = job.primary.value();
  const int streams = static_cast<int>(job.sources.size());
  if (model.device() != "cpu") {
    // One worker uploads its frames while the other's are computed.
    constexpr int largest_batch = 16;
    return {2, model.options.threads,
            model.batch > 0 ? model.batch : std::min(streams, largest_batch)};
  }
  // A frame for each core beats all cores on each frame: nobody waits for a thread that a decoder
  // has displaced. With few streams, latency matters more.
  const int cores = model.options.threads > 0 ? model.options.threads : available_cores();
  const int batch = std::max(model.batch, 1);
  return streams >= cores ? Crew{cores, 1, batch} : Crew{1, cores, batch};
}

class Streams {
 public:
  Streams(const Job& job, Sinks sinks, const Observer& observer)
      : job_(job),
        observer_(observer),
        crew_(crew_for(job)),
        sinks_(std::move(sinks)),
        queues_(static_cast<int>(job.sources.size()), crew_.batch, Seconds(job.patience)),
        booked_(crew_.workers),
        taken_(job.sources.size()),
        status_(job.sources.size()) {
    ModelConfig primary = *job.primary;
    primary.options.threads = crew_.threads;
    const std::vector<Engine> engines = primary.load_all();
    for (int i = 0; i < crew_.workers; ++i)
      networks_.emplace_back(primary, engines, crew_.batch, job.tracks);
    for (const std::string& line : networks_.front().descriptions()) observer.on_note(line);
    const bool has_objects = networks_.front().finds_objects();
    timelines_ = job.timelines(networks_.front().task(), has_objects,
                               [this](auto frames) { return look_back(frames); });
    if (primary.interval > 0 && !job.shapes.empty()) {
      writers_network_.emplace(primary, engines, crew_.batch, job.tracks);
    }
    if (!has_objects && !job.secondaries.empty()) {
      observer.on_note("the primary model finds no objects, so the secondary ones have no work");
    }
    for (const ModelConfig& model : job.secondaries) observer.on_note(secondaries_.add(model));
  }

  ~Streams() {
    queues_.stop();
    booked_.close();
  }

  std::vector<StreamStatus> run() {
    clock_ = {};
    for (Network& network : networks_) {
      workers_.push_back(std::async(std::launch::async, [&] { work(network); }));
    }
    writer_ = std::async(std::launch::async, [this] { write(); });
    if (std::ranges::any_of(sinks_, &Sink::needs_streams_in_step)) queues_.keep_in_step();
    open_sources();  // Last, so that the first camera does not wait while the others are opened.
    while (writer_.wait_for(Seconds(0.1)) == std::future_status::timeout) {
      const std::vector<StreamStatus> now = status();
      for (const auto& sink : sinks_) sink->observe(now);
      if (!observer_.on_tick(now, clock_.seconds())) queues_.stop();
    }
    writer_.get();  // If that fails, the sinks' destructors finish their files.
    queues_.stop();
    for (std::future<void>& worker : workers_) worker.get();
    for (const auto& sink : sinks_) sink->close();
    return status();
  }

 private:
  using Batch = std::vector<Report>;

  void open_sources() {
    const int streams = static_cast<int>(job_.sources.size());
    for (int stream = 0; stream < streams; ++stream) {
      SourceSettings source = job_.sources[stream];
      source.options.on_note = observer_.on_note;
      source.gpu = job_.decoding_gpu();
      if (streams > 1) source.decoder_threads = ceil_div(available_cores(), streams);
      try {
        feeds_.push_back(std::make_unique<Feed>(std::move(source), stream, queues_));
      } catch (const Error& error) {
        observer_.on_note(error.what());
        feeds_.emplace_back();
        queues_.end_stream(stream);
      }
    }
  }

  /// Takes the next batch and books its place. Empty at the end.
  Batch book(std::promise<Batch>& promise) {
    const std::lock_guard lock(booking_);
    Batch batch;
    while (batch.empty() && !queues_.is_finished()) {
      for (Arrival& arrival : queues_.take(Seconds(1))) {
        const bool is_due = taken_[arrival.stream]++ % (job_.primary->interval + 1) == 0;
        batch.push_back({std::move(arrival), {.is_inferred = is_due}});
      }
    }
    if (!batch.empty() && booked_.put(promise.get_future())) return batch;
    return {};
  }

  /// However a worker ends, the writer must not wait for its batches any more.
  void work(Network& network) {
    const std::shared_ptr<void> cleanup(nullptr, [this](void* /*nothing*/) { booked_.close(); });
    infer(network);
  }

  void infer(Network& network) {
    for (;;) {
      std::promise<Batch> promise;
      Batch batch = book(promise);
      if (batch.empty()) return;
      try {
        std::vector<Region> frames;
        for (const Report& it : batch) {
          if (it.findings.is_inferred) frames.push_back(whole_of(it.frame.image));
        }
        std::vector<Findings> found = network.run(frames);
        auto next = found.begin();
        for (Report& it : batch) {
          if (it.findings.is_inferred) it.findings = std::move(*next++);
        }
        promise.set_value(std::move(batch));
      } catch (...) {
        promise.set_exception(std::current_exception());
      }
    }
  }

  std::vector<Findings> look_back(std::span<const VideoFrame> frames) {
    std::vector<Region> regions;
    for (const VideoFrame& frame : frames) regions.push_back(whole_of(frame.image));
    return writers_network_.value().run(regions);
  }

  void write() {
    while (auto booking = booked_.take()) {
      Batch batch = booking->get();
      std::vector<Scene> scenes;
      for (Report& it : batch) {
        it.activity = timelines_[it.stream].follow(it.findings, it.frame);
        scenes.push_back({it.stream, it.frame.number, it.frame.image, &it.findings.result});
      }
      secondaries_.follow(scenes, job_.primary->id);
      for (const Report& it : batch) {
        for (const auto& sink : sinks_) {
          if (!sink->write(it)) queues_.stop();
        }
        count(it);
      }
    }
  }

  void count(const Report& report) {
    const double latency = Seconds(Clock::now() - report.time).count();
    const std::lock_guard lock(counting_);
    StreamStatus& status = status_[report.stream];
    if (status.frames++ == 0) status.first_seconds = clock_.seconds();
    status.total_latency += latency;
    status.worst_latency = std::max(status.worst_latency, latency);
    status.last_seconds = clock_.seconds();
    status.counts = report.activity.counts;
  }

  /// Also reports the sources that have given up since the last call.
  std::vector<StreamStatus> status() {
    std::unique_lock lock(counting_);
    std::vector<StreamStatus> all = status_;
    lock.unlock();
    for (int stream = 0; stream < std::ssize(all); ++stream) {
      const Feed* feed = feeds_[stream].get();
      const std::string failure = feed != nullptr ? feed->failure() : "";
      if (!failure.empty() && reported_.insert(stream).second) observer_.on_note(failure);
      all[stream].dropped = queues_.dropped(stream);
      all[stream].health = feed != nullptr ? feed->health() : Health::failed;
      all[stream].has_failed = feed == nullptr || feed->is_damaged() || !failure.empty();
    }
    return all;
  }

  const Job& job_;
  const Observer& observer_;
  const Crew crew_;
  Sinks sinks_;
  std::vector<Network> networks_;
  std::optional<Network> writers_network_;  ///< For the skipped frames that timelines ask about.
  Secondaries secondaries_;

  FrameQueues queues_;
  std::mutex booking_;
  Channel<std::future<Batch>> booked_;
  std::vector<Index> taken_;
  std::vector<Timeline> timelines_;

  Stopwatch clock_;
  std::mutex counting_;
  std::vector<StreamStatus> status_;
  std::set<int> reported_;

  // Last, so that their threads are joined first.
  std::vector<std::unique_ptr<Feed>> feeds_;  ///< Null where one could not be opened.
  std::vector<std::future<void>> workers_;
  std::future<void> writer_;
};

}  // namespace

std::vector<StreamStatus> run_streams(const Job& job, Sinks sinks, const Observer& observer) {
  return Streams(job, std::move(sinks), observer).run();
}

}  // namespace tercel::video
