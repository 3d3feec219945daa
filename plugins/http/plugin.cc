// http:// and https://: files on the web, read-only.

#include "absl/strings/escaping.h"
#include "mortise/objects/http_bucket.h"
#include "opening.h"
#include "web_reader.h"

namespace mortise::http {
namespace {

using namespace objects;

bool NamesDirectory(std::string_view path) {
  return path.ends_with('/') && path.find_first_of("?#") == path.npos;
}

absl::StatusOr<Fields> ParseHeaders(std::string_view text) {
  Fields headers;
  for (const std::string_view line : Split(text, '\n')) {
    if (Trim(line).empty()) continue;
    const size_t colon = line.find(':');
    const std::string name = Lower(Trim(line.substr(0, colon)));
    if (colon == line.npos || Escape(name) != name) {
      return Error(MORTISE_INVALID_ARGUMENT,
                   "each line of headers is written Name: value");
    }
    headers.emplace_back(name, Trim(line.substr(colon + 1)));
  }
  return headers;
}

// The files of one origin.
class Web final : public FileSystem {
 public:
  Web(std::unique_ptr<Client> client, Site site)
      : client_(std::move(client)), site_(std::move(site)) {}

  static absl::StatusOr<std::unique_ptr<Web>> Create(const Context&,
                                                     const Config& config) {
    MORTISE_ASSIGN_OR_RETURN(auto client, Client::Create(config));
    MORTISE_ASSIGN_OR_RETURN(Fields headers,
                             ParseHeaders(config.Text("headers")));
    Site site{{}, std::move(headers)};
    // With no host, an instance still says what it can do.
    if (!config.authority().empty()) {
      MORTISE_ASSIGN_OR_RETURN(
          site.url, ParseUrl(Cat(config.name(), "://", config.authority())));
    }
    if (const std::string_view token = Trim(config.Text("token"));
        !token.empty()) {
      site.headers.emplace_back("authorization", Cat("Bearer ", token));
    }
    if (!site.url.login.empty()) {
      std::erase_if(site.headers, [](const auto& each) {
        return each.first == "authorization";
      });
      site.headers.emplace_back("authorization",
                                "Basic " + absl::Base64Escape(site.url.login));
    }
    return std::make_unique<Web>(std::move(client), std::move(site));
  }

  uint64_t capabilities() const override {
    return MORTISE_FS_READ_RANGES | MORTISE_FS_READS_AHEAD | MORTISE_FS_SHARED |
           MORTISE_FS_FORK_SAFE | MORTISE_FS_INTERRUPTIBLE |
           MORTISE_FS_ATTRIBUTES;
  }

  // By GET, since a signed URL is good for no other method.
  absl::StatusOr<FileInfo> Stat(const Context& context, std::string_view path,
                                uint64_t flags) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (path == "/") return FileInfo{Kind::kDirectory};
    MORTISE_ASSIGN_OR_RETURN(const auto resource, Locate(path));
    auto answer = AskForRange(context, *resource, {0, 1},
                              flags & MORTISE_FILE_ALL_ATTRIBUTES);
    // A server may well refuse to list a directory that it has.
    const bool there = answer.ok() || absl::IsPermissionDenied(answer.status());
    if ((there && NamesDirectory(path)) ||
        ReasonOf(answer.status()) == MORTISE_REASON_IS_A_DIRECTORY) {
      return FileInfo{Kind::kDirectory};
    }
    MORTISE_RETURN_IF_ERROR(answer.status());
    // A reply that is read to its end leaves its connection for the next.
    char rest[2];
    if (answer->part) answer->body->Read(context, rest).IgnoreError();
    return answer->file;
  }

  absl::StatusOr<std::unique_ptr<Reader>> OpenReader(
      const Context& context, std::string_view path,
      const ReadHints& hints) override {
    MORTISE_RETURN_IF_ERROR(context.Check());
    if (NamesDirectory(path)) {
      return WithMessage(
          ErrorForReason(MORTISE_REASON_IS_A_DIRECTORY),
          "it is a directory; to read the page at this URL, end it with #");
    }
    MORTISE_ASSIGN_OR_RETURN(const auto resource, Locate(path));
    return OpenWebReader(context, resource, hints);
  }

 private:
  absl::StatusOr<std::shared_ptr<Resource>> Locate(std::string_view path) {
    if (site_.url.origin.empty() || !path.starts_with('/')) {
      return Error(MORTISE_INVALID_ARGUMENT, "the URL names no host");
    }
    MORTISE_ASSIGN_OR_RETURN(Url url, ParseUrl(Cat(site_.url.origin, path)));
    return std::make_shared<Resource>(*client_, site_, std::move(url));
  }

  const std::unique_ptr<Client> client_;
  const Site site_;
};

Offer OfferFor(std::string_view scheme) {
  return Offer::Of<Web>(
      scheme,
      HttpBucket::Options({{"token", MORTISE_OPTION_TEXT, "", "A bearer token",
                            MORTISE_OPTION_SECRET},
                           {"headers", MORTISE_OPTION_TEXT, "",
                            "Headers to send, one Name: value on each line",
                            MORTISE_OPTION_SECRET}}));
}

}  // namespace
}  // namespace mortise::http

MORTISE_PLUGIN("org.mortise.http", MORTISE_VERSION,
               "Files on the web, read-only", mortise::http::OfferFor("http"),
               mortise::http::OfferFor("https"))
