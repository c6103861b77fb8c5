#include "jetson_flags.h"

#include <array>
#include <utility>

#include "base/stopwatch.h"
#include "terminal.h"
#include "video/footprint.h"
#include "video/jetson/options.h"
#include "video/sinks/encoding.h"

namespace tercel::cli {
namespace {

using video::Address;

constexpr auto other_spellings = std::to_array<std::pair<const char*, const char*>>({
    {"--class-labels", "--labels"},
    {"--batch-size", "--batch"},
    {"--width", "--input-width"},
    {"--height", "--input-height"},
    {"--framerate", "--input-rate"},
    {"--flip-method", "--input-flip"},
    {"--input-flip-method", "--input-flip"},
    {"--input-rtsp-latency", "--input-latency"},
    {"--codec", "--output-codec"},
    {"--no-display", "--headless"},
});

void require_blob(const std::string& flag, const std::string& name,
                  const std::vector<TensorInfo>& tensors, const char* kind) {
  if (name.empty() || std::ranges::count(tensors, name, &TensorInfo::name) > 0) return;
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) names.push_back(text("'{}'", tensor.name));
  fail("{}={}: the model's {} are {}; name one of those, or leave the flag out", flag, name, kind,
       join(names));
}

}  // namespace

void JetsonFlags::declare_common(CommandLine& line, const std::string& default_network) {
  for (std::string& word : line.arguments()) {
    if (!word.starts_with("--")) continue;
    std::string flag = lowercase(word.substr(0, word.find('=')));
    std::ranges::replace(flag, '_', '-');
    const std::size_t length = flag.size();
    for (const auto& [other, usual] : other_spellings) {
      if (flag == other) flag = usual;
    }
    word.replace(0, length, flag);
  }
  guard_ = &line.guard();
  name = default_network;
  has_default_ = !name.empty();
  line.add({"URI", "", "Pictures, a video or a camera; then, optionally, where to draw"}, uris_);
  line.add({"--network", "NAME",
            name.empty() ? "A model's file, or hf:OWNER/REPO"
                         : text("A short name ({}) or a model's file", name)},
           network_);
  line.add({"--model", "FILE", "The same; --network wins"}, name);
  line.add({"--input-blob", "NAME", "Optional: the input's name"}, input_blob_);
  line.add({"--log-level", "LEVEL", "silent, error or warning leave out the notes"},
           [this](const std::string& level) {
             const auto levels = split("silent error warning success info verbose debug", " ");
             const auto found = std::ranges::find(levels, level);
             if (found == levels.end()) fail("'{}' is not one of {}", level, join(levels));
             is_quiet_ = found - levels.begin() < 3;
           });
  line.add_flag("--profile", "Report the time for each picture", profile_);
  line.add_flag("--headless", "Open no window for a video", is_headless_);
  line.add_flag("--verbose,--debug", "Accepted, and change nothing", ignored_);
  media_.declare(line);
  line.add({"--input-save", "FILE", "Record the input, without drawings"}, input_copy_);
  line.add({"--output-save", "FILE", "Record the output as well"}, output_copy_);
  line.add_overwrite();
  line.add({"--input-codec,--input-decoder,--output-encoder,--num-buffers", "VALUE",
            "Accepted; GStreamer chooses"},
           [](const std::string& /*name*/) {});
  declare_missing(line, "--prototxt", "convert the Caffe model to ONNX");
  declare_missing(line, "--log-file", "redirect the output");
  declare_device(line);
  declare_pictures(line);
}

void JetsonFlags::declare_output_blob(CommandLine& line, const std::string& flag) {
  line.add({flag, "NAME", "Optional: an output's name"}, output_blobs_[flag]);
}

void JetsonFlags::declare_missing(CommandLine& line, const std::string& flag,
                                  const std::string& advice) {
  for (const std::string& word : line.arguments()) {
    if (word.starts_with(flag)) throw UsageError(text("{} is not supported; {}", word, advice));
  }
}

void JetsonFlags::declare_views(CommandLine& line, const char* first, bool& has_first,
                                const char* second, bool& has_second) {
  line.add({"--visualize", "LIST", text("{0}, {1}, or both ({0},{1})", first, second)},
           [=, &has_first, &has_second](const std::string& list) {
             const std::string words = lowercase(list);
             std::vector<std::string_view> views = split(words, ",|");
             has_first = std::erase(views, first) > 0;
             has_second = std::erase(views, second) > 0;
             if (!views.empty() || !(has_first || has_second))
               fail("'{}' is not {}, {} or both", list, first, second);
           });
}

void JetsonFlags::declare_filter(CommandLine& line) {
  line.add({"--filter-mode", "HOW", "point or linear; accepted, and changes nothing"},
           [](const std::string& mode) {
             if (!is_listed(lowercase(mode), "point linear"))
               fail("'{}' is not point or linear", mode);
           });
}

Engine JetsonFlags::load_network() {
  if (uris_.size() > 2)
    throw UsageError("expected an input and an output; put a wildcard in quotes");
  const std::string output = uris_.size() > 1 ? uris_[1] : "";
  const Address source = Address::of(uris_.front());
  const bool is_sequence = source.target.find('*') == std::string::npos &&
                           video::NumberedName::of(source.target) &&
                           !std::filesystem::exists(source.target);
  const auto is_pictures = [](const Address& it) { return it.kind == Address::Kind::pictures; };
  if (is_pictures(source) && (output.empty() || is_pictures(Address::of_output(output))) &&
      !is_sequence && media_.loop.value_or(0) == 0 && input_copy_.empty() && output_copy_.empty()) {
    pictures_.emplace(std::vector{source.target},
                      output.empty() ? "" : Address::of_output(output).target, *guard_);
  } else {
    guard_source(
        *guard_, source,
        output.empty() ? std::vector<FileSeries>() : files_written_by(Address::of_output(output)));
    for (const std::string& it : {output, output_copy_, input_copy_}) {
      if (!it.empty()) guard_output(*guard_, Address::of_output(it));
    }
  }
  if (!network_.empty()) name = network_;
  const bool is_built_in =
      name.find_first_of("./:") == std::string::npos && !std::filesystem::exists(name);
  if (!has_default_ && is_built_in) {
    throw UsageError(
        "jetson-inference's own networks do not come with tercel; give the path of one's ONNX "
        "file, or of any other for this task, as --model");
  }
  Engine engine = load();
  require_blob("--input-blob", input_blob_, engine.inputs(), "inputs");
  for (const auto& [flag, blob] : output_blobs_)
    require_blob(flag, blob, engine.outputs(), "outputs");
  batch = pictures_ ? batch_for(engine, pictures_->sources().size()) : 1;
  return engine;
}

Predictor JetsonFlags::create_predictor(PredictorOptions prediction) {
  const Engine engine = load_network();
  prediction.batch = batch;
  Predictor predictor(engine, prediction);
  inform(predictor.description());
  return predictor;
}

bool JetsonFlags::writes_png() const {
  return pictures_ && uris_.size() > 1 && extension_of(uris_[1]) == ".png";
}

int JetsonFlags::run(const Process& process, const std::vector<Result>* undrawn) const {
  const Process timed = [&](std::span<const ImageView> views, std::span<Image> copies) {
    const double seconds = seconds_for([&] { process(views, copies); });
    if (profile_) note(text("{:.3f} ms for a batch of {}", seconds * 1e3, batch));
  };
  return pictures_ ? run_on_pictures(timed, undrawn) : run_on_video(timed);
}

int JetsonFlags::run_on_pictures(const Process& process, const std::vector<Result>* undrawn) const {
  return for_each_group(pictures_->sources(), batch, [&](PictureGroup& group) {
    const auto copies = pictures_->is_wanted() ? group.images : std::span<Image>();
    process(group.views(), copies);
    for (std::size_t i = 0; i < copies.size(); ++i) {
      undrawn != nullptr ? pictures_->save(std::move(copies[i]), undrawn->at(i), group.numbers[i])
                         : pictures_->save(copies[i], group.numbers[i]);
    }
  });
}

VideoSourceOptions JetsonFlags::source_options() const {
  VideoSourceOptions source = media_.applied_to(VideoSourceOptions{.on_note = note});
  return video::as_jetson_utils(uris_.front(), std::move(source));
}

VideoOutputOptions JetsonFlags::output_options(double rate) const {
  VideoOutputOptions output =
      media_.applied_to(VideoOutputOptions{.overwrite = guard_->overwrites});
  if (rate > 0) output.rate = rate;
  return output;
}

std::vector<VideoOutput> JetsonFlags::open_outputs(double rate) const {
  std::vector<VideoOutput> outputs;
  bool wants_window = !is_headless_ && video::has_display();
  if (uris_.size() > 1) {
    wants_window &= Address::of_output(uris_[1]).kind != Address::Kind::display;
    outputs.emplace_back(uris_[1], output_options(rate));
  }
  if (!output_copy_.empty()) outputs.emplace_back(output_copy_, output_options(rate));
  if (wants_window) outputs.emplace_back("display://0", output_options(rate));
  return outputs;
}

int JetsonFlags::run_on_video(const Process& process) const {
  std::vector<VideoOutput> outputs;
  std::optional<VideoOutput> recording;
  const auto open_all = [&](double rate) {
    outputs = open_outputs(rate);
    if (!input_copy_.empty()) recording.emplace(input_copy_, output_options(rate));
  };
  open_all(0);  // So that a wrong one fails at once.
  VideoSource source(uris_.front(), source_options());
  catch_interrupts();
  for (bool is_first = true; source.is_streaming() && !is_interrupted();) {
    const std::optional<VideoFrame> frame = source.capture(0.1);
    if (!frame) continue;
    if (std::exchange(is_first, false)) open_all(source.rate());
    if (recording) recording->render(frame->image, frame->seconds);
    std::vector<Image> copies;
    if (!outputs.empty()) copies.emplace_back(frame->image);
    process({&frame->image, 1}, copies);
    for (VideoOutput& output : outputs) output.render(copies.front(), frame->seconds);
    if (!std::ranges::all_of(outputs, &VideoOutput::is_streaming)) break;
  }
  for (VideoOutput& output : outputs) output.close();
  if (recording) recording->close();
  return 0;
}

void JetsonFlags::inform(const std::string& line) const {
  if (!is_quiet_) note(line);
}

Image side_by_side(const Image& left, const Image& right) {
  Image both(left.width() + right.width(), std::max(left.height(), right.height()));
  for (int y = 0; y < left.height(); ++y) std::copy_n(left.row(y), 3 * left.width(), both.row(y));
  for (int y = 0; y < right.height(); ++y) {
    std::copy_n(right.row(y), 3 * right.width(), both.row(y) + 3 * left.width());
  }
  return both;
}

}  // namespace tercel::cli
