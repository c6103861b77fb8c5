// Stands in for downloads in a build without libcurl.

#include "base/error.h"
#include "hub/http/http.h"

namespace tercel::hub {

Reply send(const Request& /*request*/) {
  fail(ErrorKind::unsupported,
       "this build cannot download; pass a model's file, or build again with libcurl's headers");
}

}  // namespace tercel::hub
