#include <exception>
#include <memory>

#include "base/strings.h"
#include "hub/http/http.h"
#include "hub/http/libcurl.h"

namespace tercel::hub {
namespace {

struct Transfer {
  const Request& request;
  Reply reply;
  std::exception_ptr error;  ///< Kept, since it must not unwind through libcurl.
};

std::size_t take_header(char* data, std::size_t /*one*/, std::size_t size, void* transfer) {
  const std::string_view line(data, size);
  auto& headers = static_cast<Transfer*>(transfer)->reply.headers;
  if (line.starts_with("HTTP/")) {
    std::erase_if(headers, [](const auto& header) { return !header.first.starts_with("x-"); });
  } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
    headers[lowercase(line.substr(0, colon))] = trim(line.substr(colon + 1));
  }
  return size;
}

std::size_t take_body(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    transfer.request.receive({data, size});
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return 0;
  }
}

}  // namespace

Reply send(const Request& request) {
  const Libcurl& curl = libcurl();
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl.curl_easy_init(),
                                                      curl.curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) {
    curl.curl_easy_setopt(handle.get(), option, value);
  };
  Transfer transfer{request};

  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_USERAGENT, "tercel/" TERCEL_VERSION);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 5L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 120L);
  set(CURLOPT_NOBODY, request.receive ? 0L : 1L);
  set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(request.first_byte));
  set(CURLOPT_HEADERFUNCTION, take_header);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &transfer);
  if (!request.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }

  const CURLcode outcome = curl.curl_easy_perform(handle.get());
  if (transfer.error) std::rethrow_exception(transfer.error);
  curl.curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  if (outcome != CURLE_OK) transfer.reply.failure = curl.curl_easy_strerror(outcome);
  return std::move(transfer.reply);
}

}  // namespace tercel::hub
