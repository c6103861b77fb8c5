#include "base/strings.h"
#include "hub/http/libcurl.h"
#include "video/events/outbox.h"

namespace tercel::video {
namespace {

/// Posts a message at a time, over one connection. It follows no redirect, which could lead
/// anywhere.
class WebhookCourier final : public Courier {
 public:
  explicit WebhookCourier(const Address& address) {
    const std::string scheme = lowercase(address.target.substr(0, address.target.find("://")));
    if (!is_listed(scheme, "http https")) fail("write a webhook as webhook:https://HOST/PATH");
    const auto [url, user, password] = Login::of(address.target);
    set(CURLOPT_URL, url.c_str());
    if (!user.empty()) set(CURLOPT_USERNAME, user.c_str()), set(CURLOPT_PASSWORD, password.c_str());
    set(CURLOPT_USERAGENT, "tercel/" TERCEL_VERSION);
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_TIMEOUT, 10L);
    set(CURLOPT_WRITEFUNCTION, discard);
    set(CURLOPT_XFERINFOFUNCTION, ask);
    set(CURLOPT_NOPROGRESS, 0L);
  }

  Progress deliver(std::span<const std::string> messages,
                   const std::function<bool()>& gives_up) override {
    if (messages.empty()) return {};
    set(CURLOPT_XFERINFODATA, &gives_up);
    set(CURLOPT_POSTFIELDS, messages.front().c_str());
    const CURLcode outcome = library_.curl_easy_perform(handle_.get());
    if (outcome == CURLE_ABORTED_BY_CALLBACK) return {};
    if (outcome != CURLE_OK) return {.problem = library_.curl_easy_strerror(outcome)};
    long status = 0;
    library_.curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) return {.delivered = 1};
    // These are about the message. Any other may pass, as when a server is still starting.
    return {.is_refused = status == 400 || status == 413 || status == 422,
            .problem = text("it answers with the status {}", status)};
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    library_.curl_easy_setopt(handle_.get(), option, value);
  }

  static std::size_t discard(char* /*data*/, std::size_t /*one*/, std::size_t size, void* /*to*/) {
    return size;
  }

  static int ask(void* gives_up, curl_off_t /*expected*/, curl_off_t /*received*/,
                 curl_off_t /*size*/, curl_off_t /*sent*/) {
    return (*static_cast<const std::function<bool()>*>(gives_up))() ? 1 : 0;
  }

  const Libcurl& library_ = libcurl();
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers_{
      library_.curl_slist_append(nullptr, "Content-Type: application/json"),
      library_.curl_slist_free_all};
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{library_.curl_easy_init(),
                                                 library_.curl_easy_cleanup};
};

}  // namespace

std::unique_ptr<Courier> webhook_courier(const Address& address) {
  return std::make_unique<WebhookCourier>(address);
}

}  // namespace tercel::video
