// [sign]: signed URLs. They are fetched through the host's http plugin, which
// only sends GET. A URL is a secret, so no report shows one.

#include <thread>

#include "absl/strings/str_replace.h"
#include "suites/fs/suite.h"

namespace mortise::conformance {
namespace {

constexpr std::string_view kSignedContent = "for the holder of the URL";

std::string Sign(Store& store, std::string_view name,
                 const SignOptions& options = {}) {
  const auto url = store.fs().SignUrl({}, store.Path(name), options);
  if (absl::IsFailedPrecondition(url.status()))
    Skip("its credentials cannot sign");
  const std::string step =
      Cat("sign_url ", Quote(name), " for ", options.method);
  Must(url.status(), step);
  Expect(url->starts_with("http://") || url->starts_with("https://"), step,
         "an http or https URL", "something else");
  return *url;
}

// Fetches URLs as a stranger would. It has a host of its own, so that none of
// the store's options, such as a token, goes with a request.
class Stranger {
 public:
  explicit Stranger(const Trial& trial)
      : host_(Must(SetUpHost(OnDemand()), "setting up a host for http")) {
    if (!host_.CreateFileSystem({}, "http:///").ok())
      Skip("there is no http plugin");
    for (const OptionFlag& option : trial.options().setup.options) {
      // The store's own service has the same certificate as its URLs.
      const bool trust =
          option.name == "ca_bundle" || option.name == "verify_tls";
      if (!trust && !option.scope.starts_with("http")) continue;
      Must(host_.SetOption(trust ? "https" : option.scope, option.name,
                           option.value),
           "setting an option for http");
    }
  }

  absl::StatusOr<std::string> Get(const std::string& url) const {
    return host_.ReadFile({}, url);
  }

  // Writes "file", and gives a URL that has been seen to fetch it. Skips the
  // case if no signature is needed, since then no refusal can be expected.
  std::string PrepareFile(Store& store) const {
    store.Write("file", kSignedContent);
    std::string url = Sign(store, "file");
    Must(Get(url), "fetching a signed URL");
    if (Gives(url.substr(0, url.find('?')))) Skip("anybody may read the root");
    return url;
  }

  bool Gives(const std::string& url) const {
    return Get(url).value_or("") == kSignedContent;
  }

 private:
  static HostSetup OnDemand() {
    HostSetup setup;
    setup.on_demand = true;
    return setup;
  }

  Host host_;
};

void SigningChangesNothing(Store& store) {
  const Tree tree = {{"file", "the file"}};
  store.Create(tree);
  for (const char* method : {"GET", "HEAD", "PUT", "DELETE"}) {
    for (const char* name : {"file", "missing"}) Sign(store, name, {method, 1});
  }
  store.ExpectTree(tree, "signing", {"missing"});
}

void InvalidSigningIsRefused(Store& store) {
  const std::string name = Cat(kFolderPrefix, "missing");
  Sign(store, name);
  for (const SignOptions& options : std::vector<SignOptions>{
           {"POST"}, {"GET\n"}, {""}, {"GET", 0}, {"GET", -1}}) {
    ExpectRefusal(store.fs().SignUrl({}, store.Path(name), options).status(),
                  kInvalid,
                  Cat("sign_url for ", Quote(options.method), " and ",
                      options.lifetime_s, " seconds"));
  }
  // A store need have no limit, but its arithmetic must survive this.
  Accepted(
      store.fs().SignUrl({}, store.Path(name), {"GET", INT64_MAX}).status(),
      "sign_url for the longest lifetime");
}

void SignedUrlGivesFile(Store& store) {
  const auto [name, content] = LargestFile(store.Sample());
  const std::string url = Sign(store, name);
  ExpectBytes(Must(Stranger(store.trial()).Get(url), "fetching a signed URL"),
              content, "what a signed URL gives");
}

void SignedUrlKeepsOddName(Store& store) {
  const std::string name = "a b+%41?v=1&#caf\xc3\xa9";
  if (!Accepted(store.TryWrite(name, kSignedContent).status(),
                Cat("writing ", Quote(name)))) {
    Skip("refuses an awkward name");
  }
  const std::string url = Sign(store, name);
  ExpectBytes(Must(Stranger(store.trial()).Get(url), "fetching a signed URL"),
              kSignedContent, Cat("what the URL of ", Quote(name), " gives"));
}

void SignatureIsForOneMethod(Store& store) {
  const Stranger stranger(store.trial());
  stranger.PrepareFile(store);
  // HEAD is left out, since a service may have one right for it and for GET.
  for (const char* method : {"PUT", "DELETE"}) {
    Expect(!stranger.Gives(Sign(store, "file", {method})),
           Cat("a GET of a URL that was signed for ", method), "it is refused",
           "it gives the file");
  }
}

void SignatureIsForOneFile(Store& store) {
  const Stranger stranger(store.trial());
  stranger.PrepareFile(store);
  const std::string url = Sign(store, "unrelated");
  const std::string bent = absl::StrReplaceAll(url, {{"/unrelated", "/file"}});
  if (bent == url) Skip("its URLs do not show the name of the file");
  Expect(!stranger.Gives(bent), "a GET with the signature of another file",
         "it is refused", "it gives the file");
}

void SignatureLapses(Store& store) {
  // The service's clock may be a little behind this machine's.
  constexpr auto kPatience = std::chrono::seconds(5);
  const Stranger stranger(store.trial());
  stranger.PrepareFile(store);
  const std::string url = Sign(store, "file", {"GET", 1});
  const auto give_up = Context::Clock::now() + kPatience;
  for (bool late = false; stranger.Gives(url);) {
    Expect(!late, "a GET, 5 seconds after the URL was signed for 1",
           "it is refused", "it gives the file");
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    late = Context::Clock::now() > give_up;
  }
}

}  // namespace

void AddSigningCases(StoreSuite& suite) {
  const auto add = [&](const char* name, uint64_t needs, const char* sentence,
                       void (*run)(Store&)) {
    suite.Add(Cat("sign/", name), Rule::kSign, needs | MORTISE_FS_SIGN,
              sentence, run);
  };
  add("lifetime", MORTISE_FS_WRITE,
      "A URL stops working when its lifetime has passed.", SignatureLapses);
  add("changes-nothing", MORTISE_FS_WRITE,
      "Each method can be signed, for a missing file too, and that changes "
      "nothing.",
      SigningChangesNothing);
  add("invalid", 0,
      "Another method, or a lifetime below 1, is INVALID_ARGUMENT.",
      InvalidSigningIsRefused);
  add("get", kNeedsSample,
      "A URL for GET gives the file to one who has no credentials.",
      SignedUrlGivesFile);
  add("odd-name", MORTISE_FS_WRITE,
      "A URL leads to a file whose name has the delimiters of a URL.",
      SignedUrlKeepsOddName);
  add("one-method", MORTISE_FS_WRITE,
      "A URL for PUT or DELETE does not give the file.",
      SignatureIsForOneMethod);
  add("one-file", MORTISE_FS_WRITE,
      "The signature of one file does not give another.",
      SignatureIsForOneFile);
}

}  // namespace mortise::conformance
