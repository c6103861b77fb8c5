#pragma once

#include <string>
#include <string_view>

namespace tercel {

/// `words` with *** for whatever may be a credential in any addresses and pipelines among them: a
/// login's password, each value of a query, RTMP's stream key, and properties such as `user-pw`.
std::string hide_secrets(std::string_view words);

/// The same for text that is all one address, so that a space does not end a secret in it.
std::string hide_secrets_of_address(std::string_view address);

}  // namespace tercel
