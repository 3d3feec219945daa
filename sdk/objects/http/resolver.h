#ifndef MORTISE_SDK_OBJECTS_HTTP_RESOLVER_H_
#define MORTISE_SDK_OBJECTS_HTTP_RESOLVER_H_

#include <curl/curl.h>

#include <memory>
#include <string>

namespace mortise::objects {

struct FreeCurlList {
  void operator()(curl_slist* list) const { curl_slist_free_all(list); }
};
using Addresses = std::unique_ptr<curl_slist, FreeCurlList>;

// Looks up the host of an origin on this thread, for when libcurl can start no
// thread to do so. Gives a value for CURLOPT_RESOLVE, or null.
Addresses LookUpHere(const std::string& origin);

}  // namespace mortise::objects

#endif  // MORTISE_SDK_OBJECTS_HTTP_RESOLVER_H_
