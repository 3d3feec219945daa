#include "key_file.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "formats/digest.h"
#include "formats/settings.h"

namespace mortise::gcs {
namespace {

using namespace cloud;
using namespace objects;
using Found = absl::StatusOr<Credentials>;

constexpr char kStorageScope[] =
    "https://www.googleapis.com/auth/devstorage.full_control";
constexpr char kPlatformScope[] =
    "https://www.googleapis.com/auth/cloud-platform";
constexpr char kImpersonationUrl[] = "service_account_impersonation_url";
constexpr char kTokenUrl[] = "https://oauth2.googleapis.com/token";

absl::StatusOr<std::string> Member(const Json& key, const char* name) {
  std::string value = key[name].text();
  if (!value.empty()) return value;
  return Error(MORTISE_UNAUTHENTICATED, "it has no ", name);
}

// The strings of a member that is a list of them, or has them between spaces.
absl::StatusOr<std::vector<std::string>> ListIn(const Json& key,
                                                const char* name) {
  std::vector<std::string> words;
  const std::string text = key[name].text();
  for (const std::string_view word : Split(text, ' ')) {
    if (!word.empty()) words.emplace_back(word);
  }
  for (const Json& item : key[name].items()) words.push_back(item.text());
  if (std::count(words.begin(), words.end(), "") || !key[name].fields().empty())
    return Error(MORTISE_UNAUTHENTICATED, "its ", name,
                 " is not a list of names");
  return words;
}

std::string UniverseOf(const Json& key) {
  return FirstOf({key["universe_domain"].text(),
                  key["source_credentials"]["universe_domain"].text(),
                  kDefaultUniverse});
}

// "id:secret" if the file names a client that is to sign in, or else "".
std::string LoginIn(const Json& key) {
  const std::string id = key["client_id"].text();
  return id.empty() ? "" : Cat(id, ":", key["client_secret"].text());
}

// Turns a key file's content into a token.
struct Exchange {
  const Context& context;
  Client& client;

  // `login` is as LoginIn gives it.
  Found Post(std::string_view address, const Fields& form,
             std::string_view login = "") const {
    MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(address));
    Request request = RequestTo("POST", url);
    SetForm(request, form,
            {"assertion", "client_secret", "rapt", "refresh_token",
             "subject_token"});
    if (!login.empty()) {
      request.Add("authorization", "Basic " + Base64(login));
      Credentials hidden = *request.credentials;
      hidden.values["login"] = Base64(login);
      hidden.values["client_secret"] = login.substr(login.find(':') + 1);
      request.credentials = std::make_shared<Credentials>(std::move(hidden));
    }
    return FetchBearerToken(context, client, std::move(request));
  }

  Found ForServiceAccount(const Json& key, const char* scope) const {
    MORTISE_ASSIGN_OR_RETURN(const std::string email,
                             Member(key, "client_email"));
    MORTISE_ASSIGN_OR_RETURN(const std::string pem, Member(key, "private_key"));
    const std::string address = FirstOf({key["token_uri"].text(), kTokenUrl});
    // In any other universe the signed assertion is itself the token.
    const bool exchanged = UniverseOf(key) == kDefaultUniverse;
    constexpr int64_t kSeconds = 3600;
    const int64_t expires_ns = NowNs() + kSeconds * 1'000'000'000;
    MORTISE_ASSIGN_OR_RETURN(
        const std::string assertion,
        SignJwt(pem, JsonMembers({{"kid", key["private_key_id"].text()}}),
                JsonMembers(
                    {{"iss", email},
                     {"scope", scope},
                     {exchanged ? "aud" : "sub", exchanged ? address : email}}),
                kSeconds));
    if (!exchanged) return Credentials{{{"token", assertion}}, expires_ns};
    return Post(address,
                {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                 {"assertion", assertion}});
  }

  Found ForUser(const Json& key) const {
    Fields form = {{"grant_type", "refresh_token"}};
    for (const char* name : {"client_id", "client_secret", "refresh_token"}) {
      MORTISE_ASSIGN_OR_RETURN(std::string value, Member(key, name));
      form.emplace_back(name, std::move(value));
    }
    if (UniverseOf(key) != kDefaultUniverse) {
      return Error(MORTISE_UNAUTHENTICATED,
                   "an authorized_user exists only in ", kDefaultUniverse,
                   ", and not in its universe_domain");
    }
    MORTISE_ASSIGN_OR_RETURN(const auto scopes, ListIn(key, "scopes"));
    if (!scopes.empty()) form.emplace_back("scope", absl::StrJoin(scopes, " "));
    // The proof of a recent sign-in, for an organisation that demands one.
    if (const std::string proof = key["rapt_token"].text(); !proof.empty())
      form.emplace_back("rapt", proof);
    return Post(FirstOf({key["token_uri"].text(), kTokenUrl}), form);
  }

  // For a member of a workforce pool who has signed in with gcloud.
  Found ForExternalUser(const Json& key) const {
    MORTISE_ASSIGN_OR_RETURN(const std::string address,
                             Member(key, "token_url"));
    MORTISE_ASSIGN_OR_RETURN(const std::string token,
                             Member(key, "refresh_token"));
    return Post(address,
                {{"grant_type", "refresh_token"}, {"refresh_token", token}},
                LoginIn(key));
  }

  // The text that an external account's identity provider has made for it.
  absl::StatusOr<std::string> ReadSource(const Json& source) const {
    // A source on AWS has a URL too, which gives no token.
    if (!source["environment_id"] && !source["executable"]) {
      if (const std::string file = source["file"].text(); !file.empty())
        return ReadTokenFile(file);
      if (source["url"]) return FetchSource(source);
    }
    return Error(MORTISE_UNAUTHENTICATED,
                 "its credential_source is not a file or a URL, and no other "
                 "kind is supported");
  }

  absl::StatusOr<std::string> FetchSource(const Json& source) const {
    MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(source["url"].text()));
    Request request = RequestTo("GET", url);
    Credentials hidden;
    for (const auto& [name, value] : source["headers"].fields()) {
      request.Add(Lower(name), value);
      // Of "Bearer TOKEN", a server might quote the token alone.
      hidden.values[name] = value.substr(value.rfind(' ') + 1);
    }
    request.credentials = std::make_shared<Credentials>(std::move(hidden));
    request.on_link = url.host.starts_with("169.254.") && HasAddress(url);
    const auto reply = Service(client).Fetch(context, std::move(request));
    if (reply.ok()) return Cat(Trim(reply->body));
    return WithPrefix(absl::IsUnavailable(reply.status())
                          ? reply.status()
                          : WithCode(reply.status(), MORTISE_UNAUTHENTICATED),
                      "its credential_source");
  }

  absl::StatusOr<std::string> SubjectToken(const Json& source) const {
    MORTISE_ASSIGN_OR_RETURN(std::string text, ReadSource(source));
    const std::string format = source["format"]["type"].text();
    if (format.empty() || format == "text") return text;
    if (format != "json") {
      return Error(MORTISE_UNAUTHENTICATED,
                   "its credential_source's format is ", Quote(format),
                   ", and not text or json");
    }
    const std::string name =
        source["format"]["subject_token_field_name"].text();
    std::string token = Json::Parse(text).value_or(Json())[name.c_str()].text();
    if (!token.empty()) return token;
    return Error(MORTISE_UNAUTHENTICATED,
                 "its credential_source does not give JSON with the member ",
                 Quote(name), " that subject_token_field_name names");
  }

  Found ForExternalAccount(const Json& key) const {
    MORTISE_ASSIGN_OR_RETURN(const std::string token,
                             SubjectToken(key["credential_source"]));
    Fields form = {
        {"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
        {"requested_token_type",
         "urn:ietf:params:oauth:token-type:access_token"},
        {"scope", kPlatformScope},
        {"subject_token", token}};
    for (const char* name : {"audience", "subject_token_type"}) {
      MORTISE_ASSIGN_OR_RETURN(std::string value, Member(key, name));
      form.emplace_back(name, std::move(value));
    }
    // A client that signs in thereby says whose project it is.
    const std::string login = LoginIn(key);
    const std::string project = key["workforce_pool_user_project"].text();
    if (!project.empty() && login.empty()) {
      form.emplace_back("options",
                        Cat("{", JsonMembers({{"userProject", project}}), "}"));
    }
    MORTISE_ASSIGN_OR_RETURN(const std::string address,
                             Member(key, "token_url"));
    return Post(address, form, login);
  }

  // The token of whoever impersonates the service account that the key names.
  Found CallerOf(const Json& key) const {
    return key["type"].text() == "external_account"
               ? ForExternalAccount(key)
               : For(key["source_credentials"], kPlatformScope);
  }

  // Goes on from the caller to the service account that the key names.
  Found Impersonate(const Json& key, const char* scope) const {
    MORTISE_ASSIGN_OR_RETURN(Credentials caller, CallerOf(key));
    MORTISE_ASSIGN_OR_RETURN(const std::string address,
                             Member(key, kImpersonationUrl));
    MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(address));
    Request request = IamRequest(url, std::move(caller));
    request.Add("x-goog-user-project",
                key["source_credentials"]["quota_project_id"].text());
    MORTISE_ASSIGN_OR_RETURN(auto scopes, ListIn(key, "scopes"));
    if (scopes.empty()) scopes.emplace_back(scope);
    MORTISE_ASSIGN_OR_RETURN(const auto delegates, ListIn(key, "delegates"));
    const std::string seconds =
        key["service_account_impersonation"]["token_lifetime_seconds"].text();
    request.body.head = Cat(
        R"({"scope":)", JsonList(scopes),
        delegates.empty() ? "" : R"(,"delegates":)" + JsonList(delegates),
        seconds.empty() ? "" : R"(,"lifetime":)" + JsonString(seconds + "s"),
        "}");
    MORTISE_ASSIGN_OR_RETURN(const Json answer,
                             FetchJson(context, client, std::move(request)));
    if (answer["accessToken"].text().empty())
      return Malformed("it has no accessToken");
    return Credentials{{{"token", answer["accessToken"].text()}},
                       ParseIsoTime(answer["expireTime"].text())};
  }

  Found For(const Json& key, const char* scope) const {
    const std::string type = key["type"].text();
    if (type == "service_account") return ForServiceAccount(key, scope);
    if (type == "authorized_user") return ForUser(key);
    if (type == "external_account") {
      return key[kImpersonationUrl].text().empty() ? ForExternalAccount(key)
                                                   : Impersonate(key, scope);
    }
    if (type == "external_account_authorized_user") return ForExternalUser(key);
    if (type == "impersonated_service_account") return Impersonate(key, scope);
    return Error(
        MORTISE_UNAUTHENTICATED, "its type is ", Quote(type),
        ", and not service_account, authorized_user, external_account, "
        "external_account_authorized_user or impersonated_service_account");
  }
};

}  // namespace

Found FromKeyFile(const Context& context, Client& client,
                  std::string_view universe, const std::string& path,
                  bool named) {
  if (path.empty()) return NotSet();
  // Its text would be quoted as a path.
  if (path.starts_with('{')) {
    return Error(MORTISE_UNAUTHENTICATED,
                 "it should name a file, and holds JSON");
  }
  const auto text = ReadSettingsFile(ExpandHome(path));
  if (!text.ok()) {
    return named ? WithCode(text.status(), MORTISE_UNAUTHENTICATED)
                 : text.status();
  }
  const auto key = Json::Parse(*text);
  if (key.ok() && !universe.empty() && UniverseOf(*key) != universe) {
    return Error(MORTISE_UNAUTHENTICATED, Quote(path),
                 " has the universe_domain ", Quote(UniverseOf(*key)),
                 ", so its token is not sent to ", universe,
                 "; set GOOGLE_CLOUD_UNIVERSE_DOMAIN to match");
  }
  Found found = key.ok() ? Exchange{context, client}.For(*key, kStorageScope)
                         : key.status();
  if (!found.ok()) return WithPrefix(found.status(), Quote(path));
  found->values["quota_project"] = (*key)["quota_project_id"].text();
  found->values[kKeyFileText] = *text;
  return found;
}

absl::StatusOr<Signer> SignerOfKeyFile(const Context& context, Client& client,
                                       std::string_view text) {
  MORTISE_ASSIGN_OR_RETURN(const Json key, Json::Parse(text));
  if (key["type"].text() == "service_account") {
    return Signer{key["client_email"].text(),
                  [pem = key["private_key"].text()](std::string_view bytes) {
                    return SignRsaSha256(pem, bytes);
                  }};
  }
  // The address ends in "/EMAIL:generateAccessToken".
  const std::string address = key[kImpersonationUrl].text();
  if (!address.ends_with(":generateAccessToken")) return CannotSign();
  const std::string account = address.substr(0, address.rfind(':'));
  MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(account + ":signBlob"));
  MORTISE_ASSIGN_OR_RETURN(auto delegates, ListIn(key, "delegates"));
  MORTISE_ASSIGN_OR_RETURN(Credentials caller,
                           Exchange{context, client}.CallerOf(key));
  Request request = IamRequest(url, std::move(caller));
  request.Add("x-goog-user-project",
              key["source_credentials"]["quota_project_id"].text());
  return SignerThroughIam(context, client,
                          Unescape(account.substr(account.rfind('/') + 1)),
                          std::move(request), std::move(delegates));
}

}  // namespace mortise::gcs
