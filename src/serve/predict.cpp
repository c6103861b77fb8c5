// From a picture's file to the JSON of `tercel predict`, or to the drawing.

#include "base/strings.h"
#include "http/form.h"
#include "serve/stages.h"
#include "vision/codecs/codecs.h"
#include "vision/cut_out.h"
#include "vision/picture_gate.h"
#include "vision/result_json.h"
#include "vision/results.h"

namespace tercel::serve {
namespace {

/// What a client wants of its picture.
struct Wishes {
  std::string drawing;  ///< "jpeg" or "png", or empty for JSON.
  std::optional<float> threshold;
  std::string source = "-";  ///< The name of a form's file.
};

/// By the type that Accept likes best, and the first of equals.
std::string drawing_accepted(std::string_view accept) {
  std::string best;
  float best_quality = 0;
  for (const std::string_view item : split(accept, ",")) {
    const std::string type = lowercase(trim(item.substr(0, item.find(';'))));
    const std::size_t mark = item.find("q=");
    const float quality = mark == std::string_view::npos
                              ? 1
                              : std::strtof(std::string(item.substr(mark + 2)).c_str(), nullptr);
    const bool is_offered = is_listed(type, "application/json */* image/* image/jpeg image/png");
    if (!is_offered || !(quality > best_quality)) continue;
    best_quality = quality;
    best = type == "image/png" ? "png" : type.starts_with("image/") ? "jpeg" : "";
  }
  return best;
}

float threshold_of(std::string_view value, const Predictor& predictor) {
  if (!predictor.finds_objects()) fail("it is for models that find objects");
  const auto threshold = parse_number<float>(value);
  if (threshold < predictor.threshold() || threshold > 1) {
    fail("it must be from {}, which the server's --threshold sets, to 1", predictor.threshold());
  }
  return threshold;
}

Wishes wishes_of(const http::Request& request, const Predictor& predictor) {
  Wishes wishes{drawing_accepted(request.header("accept"))};
  for (const auto& parameter : request.query) {
    const std::string& name = parameter.first;
    const std::string& value = parameter.second;
    in_context(text("parameter '{:.40}'", printable(name)), [&] {
      if (name == "threshold") {
        wishes.threshold = threshold_of(value, predictor);
      } else if (name == "format") {
        if (!is_listed(value, "json jpeg jpg png")) fail("it must be json, jpeg or png");
        wishes.drawing = value == "json" ? "" : value == "png" ? "png" : "jpeg";
      } else {
        fail("it is not known; there are format and threshold");
      }
    });
  }
  return wishes;
}

/// The one file of a form, or its one field.
http::FormField file_in(std::vector<http::FormField> fields) {
  const auto has_file = [](const http::FormField& it) { return it.file_name.has_value(); };
  const auto files = std::ranges::count_if(fields, has_file);
  if (files == 0 && fields.size() == 1) return std::move(fields[0]);
  if (files != 1) fail("the form has {} files; send one picture in each request", files);
  if (fields.size() > 1) {
    fail("the form's field '{:.40}' is not known; parameters go in the address",
         std::ranges::find_if_not(fields, has_file)->name);
  }
  return std::move(fields[0]);
}

void decode_picture(Call& call, std::string_view file, Index most_pixels) {
  if (file.empty()) fail("there is no picture; send its file as the body, or in a form");
  const Task task = call.model->pictures()->predictor().task();
  const Index bytes_each = 3 + (gives_a_map(task) ? sizeof(float) : 0);
  Index reserved = 0;  // Turning a picture upright makes a second, but frees the first.
  const PictureGate gate([&](int width, int height) {
    const Index pixels = Index{width} * height;
    if (pixels > most_pixels) {
      throw http::Refusal(http::Status::too_large,
                          text("a picture of {}x{} is past the limit of {} pixels; scale it down",
                               width, height, most_pixels));
    }
    if (pixels > reserved) call.reserve((pixels - std::exchange(reserved, pixels)) * bytes_each);
  });
  call.picture = Image::decode(std::as_bytes(std::span(file)));
}

Result at_least(Result result, float threshold) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < result.scores.size(); ++row) {
    if (result.scores[row] >= threshold) rows.push_back(row);
  }
  return rows_of(std::move(result), rows);
}

http::Response response_for(Call& call, const Wishes& wishes) {
  Result& result = call.result;
  if (wishes.threshold) result = at_least(std::move(result), *wishes.threshold);
  if (wishes.drawing.empty()) {
    Json json{{"source", wishes.source}};
    json.update(json_of(result));
    return http::json_response(to_line(json) + "\n");
  }
  const bool is_png = wishes.drawing == "png";
  const bool is_cut_out = is_png && result.task == Task::matte;
  if (!is_cut_out) draw(call.picture, result);
  const std::vector<std::uint8_t> file = is_cut_out ? encode_cut_out(call.picture, result)
                                         : is_png   ? codecs::encode_png(call.picture)
                                                    : codecs::encode_jpeg(call.picture);
  return {.type = "image/" + wishes.drawing, .body = {file.begin(), file.end()}};
}

Step writing_picture(const std::shared_ptr<Call>& call, const Wishes& wishes, Stages& stages) {
  return {call, [wishes, &stages](const std::shared_ptr<Call>& done) {
            Step write{done, [wishes](const auto& it) { it->answer(response_for(*it, wishes)); }};
            const bool is_short = wishes.drawing.empty() && done->result.masks.empty() &&
                                  done->result.vectors.empty() && done->result.size() <= 16;
            is_short ? write.run() : stages.writers.put(std::move(write));
          }};
}

}  // namespace

Intake predict_intake(const http::Request& request, const ServedModel& model, Stages& stages,
                      Index most_pixels) {
  const Wishes asked = wishes_of(request, model.pictures()->predictor());
  // The call keeps `request` alive.
  const auto read = [&request, &stages, asked, most_pixels](const std::shared_ptr<Call>& call,
                                                            std::string_view file) {
    Wishes wishes = asked;
    if (http::is_form(request)) {
      const http::FormField field = file_in(http::read_form(request, file));
      wishes.source = field.file_name.value_or(wishes.source);
      file = field.contents;
    }
    decode_picture(*call, file, most_pixels);
    call->model->admit_size_of(call->picture);
    call->workload = call->model->pictures();
    stages.workers.put(writing_picture(call, wishes, stages));
  };
  return [read, &stages](const std::shared_ptr<Call>& call, std::string body) {
    stages.readers.put({call, [read, body = std::move(body)](const auto& it) { read(it, body); }});
  };
}

}  // namespace tercel::serve
