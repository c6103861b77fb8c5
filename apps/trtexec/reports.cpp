#include "trtexec/reports.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <numeric>
#include <ostream>

#include "base/atomic_file.h"
#include "base/json.h"
#include "base/secrets.h"
#include "terminal.h"

namespace tercel::cli::trtexec {
namespace {

/// Milliseconds, sorted.
class Samples {
 public:
  explicit Samples(std::vector<double> values) : values_(std::move(values)) {
    std::ranges::sort(values_);
  }

  static Samples of(std::span<const Query> queries,
                    const std::function<double(const Query&)>& time) {
    std::vector<double> values(queries.size());
    std::ranges::transform(queries, values.begin(), time);
    return Samples(std::move(values));
  }
  static Samples of(std::span<const Query> queries, Interval Query::* stage) {
    return of(queries, [&](const Query& query) { return (query.*stage).length(); });
  }

  double total() const { return std::accumulate(values_.begin(), values_.end(), 0.0); }
  double mean() const { return total() / values_.size(); }
  double median() const {
    return (values_[(values_.size() - 1) / 2] + values_[values_.size() / 2]) / 2;
  }

  std::string describe(const std::vector<double>& percentiles) const {
    std::string line = text("min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms",
                            values_.front(), values_.back(), mean(), median());
    const Index count = std::ssize(values_);
    for (const double p : percentiles) {
      const auto above = static_cast<Index>((100 - p) * count / 100);
      line +=
          text(", percentile({:g}%) = {:g} ms", p, values_[std::max<Index>(count - 1 - above, 0)]);
    }
    return line;
  }

 private:
  std::vector<double> values_;
};

void export_json(const std::string& file, const Json& json) {
  if (!file.empty())
    write_atomically(file, [&](std::ostream& out) { out << to_line(json) << '\n'; });
}

void export_times(const std::string& file, const std::vector<Query>& queries) {
  Json rows = Json::array();
  for (const Query& query : queries) {
    const auto& [upload, enqueue, compute, download] = query;
    rows.push_back({{"startEnqMs", enqueue.start},
                    {"endEnqMs", enqueue.end},
                    {"startH2dMs", upload.start},
                    {"endH2dMs", upload.end},
                    {"startComputeMs", compute.start},
                    {"endComputeMs", compute.end},
                    {"startD2hMs", download.start},
                    {"endD2hMs", download.end},
                    {"h2dMs", upload.length()},
                    {"computeMs", compute.length()},
                    {"d2hMs", download.length()},
                    {"latencyMs", query.latency()}});
  }
  export_json(file, rows);
}

std::string layer_name(const Step& step) {
  std::vector<std::string> names;
  names.reserve(step.nodes.size());
  for (const Node* node : step.nodes) {
    names.push_back(node->name.empty() && node->output() != nullptr ? node->output()->name
                                                                    : node->name);
  }
  return printable(join(names, " + "));
}

}  // namespace

void log(char severity, std::string_view lines) {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::array<char, 32> stamp{};
  std::strftime(stamp.data(), stamp.size(), "%m/%d/%Y-%H:%M:%S", localtime_r(&now, &local));
  const std::string prefix = text("[{}] [{}] ", stamp.data(), severity);
  std::string whole = prefix;
  for (const char c : hide_secrets(lines)) {
    whole += c;
    if (c == '\n') whole += prefix;
  }
  severity == 'I' ? print(whole) : print_aside(whole);
}

void report_times(const Trace& trace, const Flags& flags) {
  const std::span<const Query> queries = trace.queries;
  const Query& last =
      *std::ranges::max_element(queries, {}, [](const Query& query) { return query.download.end; });
  const double seconds = (last.download.end - queries.front().upload.start) / 1e3;
  log('I', text("Warmup completed {} queries over {:g} ms", trace.warm_up_queries,
                flags.schedule.warm_up_ms));
  log('I', text("Timing trace has {} queries over {:g} s\n", queries.size(), seconds));
  log('I', text("=== Trace details ===\nTrace averages of {} runs:", flags.average_runs));
  for (std::size_t first = 0; first + flags.average_runs <= queries.size();
       first += flags.average_runs) {
    const auto group = queries.subspan(first, flags.average_runs);
    log('I',
        text("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)",
             group.size(), Samples::of(group, &Query::compute).mean(),
             Samples::of(group, &Query::latency).mean(),
             Samples::of(group, &Query::enqueue).mean()));
  }
  log('I', text("\n=== Performance summary ===\nThroughput: {:g} qps", queries.size() / seconds));
  const auto summarise = [&](const char* name, const auto& time) {
    log('I', text("{}: {}", name, Samples::of(queries, time).describe(flags.percentiles)));
  };
  summarise("Latency", &Query::latency);
  summarise("Enqueue Time", &Query::enqueue);
  summarise("H2D Latency", &Query::upload);
  summarise("GPU Compute Time", &Query::compute);
  summarise("D2H Latency", &Query::download);
  log('I', text("Total Host Walltime: {:g} s", seconds));
  log('I',
      text("Total GPU Compute Time: {:g} s", Samples::of(queries, &Query::compute).total() / 1e3));
  if (flags.schedule.streams > 1)
    log('W', "Streams wait for each other, so go by the throughput and not by the latencies");
  if (!flags.export_times.empty()) export_times(flags.export_times, trace.queries);
}

void report_outputs(const Engine& engine, std::span<const TensorView> outputs, const Flags& flags) {
  if (!flags.dumps_output && flags.export_output.empty()) return;
  if (flags.dumps_output) log('I', "Output Tensors:");
  Json rows = Json::array();
  for (const TensorView& view : outputs) {
    const std::string& name = engine.outputs()[rows.size()].name;
    const Tensor tensor({view.dtype, view.shape}, view.data, nullptr);
    const bool is_real = is_float(view.dtype);
    if (flags.dumps_output) {
      log('I', text("{}: ({})", printable(name), to_string(view.shape)));
      log('I',
          is_real ? join(tensor.to_vector<float>(), " ") : join(tensor.to_vector<Index>(), " "));
    }
    rows.push_back(
        {{"name", name},
         {"dimensions", to_string(view.shape)},
         {"values", is_real ? Json(tensor.to_vector<double>()) : Json(tensor.to_vector<Index>())}});
  }
  export_json(flags.export_output, rows);
}

void report_layers(const Engine& engine, const Plan& plan, const Flags& flags) {
  std::vector<std::string> names;
  Json layers = Json::array();
  for (const Step& step : plan.steps) {
    layers.push_back({{"Name", names.emplace_back(layer_name(step))},
                      {"LayerType", step.nodes.front()->source.op_type},
                      {"TacticName", step.kernel ? step.kernel->name() : "host"}});
  }
  std::vector<std::string> bindings;
  std::string listed;
  for (const auto* side : {&engine.inputs(), &engine.outputs()}) {
    for (const TensorInfo& tensor : *side)
      listed += "\n" + printable(bindings.emplace_back(tensor.name));
  }
  if (flags.dumps_layers) {
    log('I', text("Layer Information:\nLayers:\n{}\n\nBindings:{}", join(names, "\n"), listed));
  }
  export_json(flags.export_layers, Json{{"Layers", layers}, {"Bindings", bindings}});
}

void report_profile(Session& session, bool on_gpu, const Flags& flags) {
  if (!flags.dumps_profile && flags.export_profile.empty()) return;
  constexpr int rounds = 10;
  const int repeats = on_gpu ? 20 : 1;  // Enough to hide the cost of a GPU's events.
  const std::vector<Step>& steps = session.plan().steps;
  std::vector<std::vector<double>> times(steps.size() + 1, std::vector<double>(rounds));
  for (int round = 0; round < rounds; ++round) {
    const std::vector<double> seconds = session.profile(repeats);
    for (std::size_t i = 0; i < steps.size(); ++i)
      times.back()[round] += times[i][round] = seconds[i] * 1e3;
  }
  const double total = Samples(times.back()).total();
  std::string table = text(
      "\n=== Profile ({} iterations ) ===\n   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer",
      rounds);
  Json rows = Json::array({{{"count", rounds}}});
  for (std::size_t i = 0; i < times.size(); ++i) {
    const Samples layer(times[i]);
    const std::string name = i < steps.size() ? layer_name(steps[i]) : "Total";
    const double share = total > 0 ? 100 * layer.total() / total : 0;
    table += text("\n{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}", layer.total(), layer.mean(),
                  layer.median(), share, name);
    if (i == steps.size()) break;
    rows.push_back({{"name", name},
                    {"timeMs", layer.total()},
                    {"averageMs", layer.mean()},
                    {"medianMs", layer.median()},
                    {"percentage", share}});
  }
  if (flags.dumps_profile) log('I', table);
  export_json(flags.export_profile, rows);
}

}  // namespace tercel::cli::trtexec
