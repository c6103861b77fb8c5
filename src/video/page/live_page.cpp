#include "video/page/live_page.h"

#include <charconv>

#include "base/error.h"
#include "video/page/board.h"
#include "video/page/tiles.h"

namespace tercel::video {
namespace {

/// It is the same for every job. Names reach it as JSON, and its script shows them as text.
constexpr const char* live_page_html =
#include "live_page.html.inc"
    ;

http::Access access_at(const Address& address, http::Access access) {
  const Endpoint place = Endpoint::of(address.target, 8080);
  if (address.scheme() != "http" || !place.path.empty()) {
    fail("the live page is served at http://HOST:PORT; to post events there, write webhook:URL");
  }
  access.host = place.host;
  access.port = place.port;
  if (!place.user.empty()) access.token = place.user;
  if (!place.password.empty()) access.token = place.password;
  return access;
}

class LivePage final : public Sink {
 public:
  LivePage(const Address& address, const Job& job, Ledgers ledgers)
      : streams_(static_cast<int>(job.sources.size())),
        board_(job, std::move(ledgers)),
        tiles_(streams_, job.primary.value().style),
        server_(access_at(address, job.access), {},
                [this](const http::Exchange& exchange) { answer(exchange); }) {}

  const std::string& url() const { return server_.url(); }

  bool write(const Report& report) override {
    board_.add(report);
    tiles_.update(report);
    return true;
  }

  void observe(std::span<const StreamStatus> streams) override { board_.observe(streams); }

 private:
  void answer(const http::Exchange& exchange) {
    const std::string& path = exchange.request().path;
    if (exchange.request().method != "GET") {
      throw http::Refusal(http::Status::method_not_allowed, "everything here is read with GET");
    }
    if (path == "/") return exchange.respond(http::page_response(live_page_html));
    if (path == "/status") return exchange.respond(board_.status());
    if (path == "/metrics") return exchange.respond(board_.metrics());
    if (constexpr std::string_view folder = "/streams/"; path.starts_with(folder)) {
      int stream = -1;
      const char* end = path.data() + path.size();
      const std::string_view format(std::from_chars(&path[folder.size()], end, stream).ptr, end);
      const bool exists = stream >= 0 && stream < streams_;
      if (exists && format == ".jpg") return tiles_.show_once(stream, exchange);
      if (exists && format == ".mjpg") return tiles_.show_live(stream, exchange);
    }
    throw http::Refusal(http::Status::not_found,
                        "there are /, /status, /metrics, /streams/0.jpg and /streams/0.mjpg");
  }

  int streams_;
  Board board_;
  Tiles tiles_;
  http::Server server_;  ///< Last, so that it stops while the others can still answer.
};

}  // namespace

std::unique_ptr<Sink> live_page(const Address& address, const Job& job, Ledgers ledgers,
                                const Note& note) {
  auto page = std::make_unique<LivePage>(address, job, std::move(ledgers));
  note(text("the live page is at {}", page->url()));
  return page;
}

}  // namespace tercel::video
