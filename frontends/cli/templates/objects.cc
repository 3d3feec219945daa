// The object store scaffold://BUCKET/KEY. As generated it speaks to server.py:
// put your service's requests in place of these four. The kit adds directories,
// read-ahead, retries and a memory budget. See mortise/objects/http_bucket.h.

#include "absl/strings/str_split.h"
#include "mortise/objects/http_bucket.h"

namespace {

using namespace mortise;
using namespace mortise::objects;

// Reads a listing, in which each line is "KEY SIZE SECONDS VERSION".
absl::Status ReadPage(const Reply& reply, Page& page) {
  for (const auto line : absl::StrSplit(reply.body, '\n', absl::SkipEmpty())) {
    const std::vector<std::string> words = absl::StrSplit(line, ' ');
    if (words.size() != 4) return Malformed("a line has not four words");
    const auto size = ParseCount(words[1]), seconds = ParseCount(words[2]);
    if (!size || !seconds || *seconds > INT64_MAX / 1'000'000'000)
      return Malformed("a size or a time is out of range");
    page.objects.push_back(
        {Unescape(words[0]),
         {Kind::kFile, *size, *seconds * 1'000'000'000, words[3]}});
  }
  page.token = reply["x-next"];
  return absl::OkStatus();
}

class Store final : public HttpBucket {
 public:
  static absl::StatusOr<std::unique_ptr<Store>> Create(const Context&,
                                                       const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(
        const Url endpoint, ParseEndpoint("endpoint", config.Text("endpoint")));
    MORTISE_ASSIGN_OR_RETURN(auto client, Client::Create(config));
    return std::make_unique<Store>(std::move(client), endpoint, config);
  }

  Store(std::unique_ptr<Client> client, const Url& endpoint,
        const Config& config)
      : HttpBucket(std::move(client), {.capabilities = kCapabilities}),
        origin_(endpoint.origin),
        root_(Cat(endpoint.path, "/", Escape(config.authority()), "/")),
        token_(config.Text("token")) {}

  absl::Status Authorize(const Context&, Request& request) override {
    if (!token_.empty()) request.Add("authorization", "Bearer " + token_);
    return absl::OkStatus();
  }

  Request ReadRequest(const ObjectRef& object) override {
    return About("GET", object.key);
  }

  absl::StatusOr<std::string> Put(const Context& context, const Target& target,
                                  Body body) override {
    Request request = About("PUT", target.key);
    request.body = std::move(body);
    return Publish(context, std::move(request));
  }

  Call List(const ListQuery& query, Page& page) override {
    Request request = About("GET", "");
    request.query = {{"prefix", query.prefix},
                     {"after", query.token},
                     {"most", Cat(query.most)}};
    return Start(std::move(request),
                 [&page](Reply& reply) { return ReadPage(reply, page); });
  }

  Call Remove(const ObjectRef& object) override {
    return Start(About("DELETE", object.key));
  }

 private:
  // mortise/objects/traits.h says what else a store may claim.
  static constexpr uint64_t kCapabilities =
      MORTISE_FS_VERSIONS | MORTISE_FS_FORK_SAFE;

  Request About(const char* method, std::string_view key) const {
    return {method, origin_, root_ + Escape(key, "/")};
  }

  const std::string origin_, root_, token_;
};

}  // namespace

MORTISE_PLUGIN("com.example.scaffold", "0.1.0", "The scaffold object store",
               OfferOf<Store>("scaffold", {{.name = "endpoint",
                                            .help = "The service's URL"},
                                           {.name = "token",
                                            .help = "A bearer token",
                                            .flags = MORTISE_OPTION_SECRET}}))
