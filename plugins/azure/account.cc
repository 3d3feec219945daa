#include "account.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "formats/settings.h"

namespace mortise::azure {
namespace {

using namespace cloud;
using namespace objects;

// What UseDevelopmentStorage=true stands for. Microsoft publishes the key.
constexpr char kEmulator[] =
    "AccountName=devstoreaccount1;"
    "BlobEndpoint=http://127.0.0.1:10000/devstoreaccount1;"
    "AccountKey=Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/"
    "K1SZFPTOtr/KBHBeksoGMGw==";

// A URI may come from anyone, so it sends credentials to these domains only.
constexpr std::string_view kClouds[] = {
    "core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net",
    "fabric.microsoft.com"};

// What one place says: the options, or the environment.
struct Given {
  std::string account;
  std::string endpoint;
  std::string key;
  std::string sas;

  Credentials credentials() const {
    if (!key.empty()) return {{{kAccountKey, key}}};
    if (!sas.empty()) return {{{kSas, sas}}};
    return {};
  }
};

// An emulator has it in the path.
std::string AccountAt(const Url& url) {
  return url.path.empty() ? url.host.substr(0, url.host.find('.'))
                          : url.path.substr(1);
}

// Which of kClouds a host is in, or "".
std::string_view CloudOf(std::string_view host) {
  for (const std::string_view domain : kClouds) {
    if (host.ends_with(Cat(".", domain))) return domain;
  }
  return "";
}

// Whether what is given is meant for the account of that name, at the host that
// the URI has, if any. An address in one of Azure's domains tells the account
// and the cloud, and accounts of one name in two clouds have nothing in common.
bool IsFor(const Given& given, std::string_view account,
           std::string_view host) {
  if (!given.account.empty() && given.account != account) return false;
  const auto url = ParseEndpoint("", given.endpoint);
  if (host.empty() || !url.ok()) return true;
  const std::string own = Lower(url->host);
  if (CloudOf(own).empty()) return true;
  return (!given.account.empty() || own.starts_with(Cat(account, "."))) &&
         (CloudOf(host).empty() || CloudOf(host) == CloudOf(own));
}

// Fills what is still empty.
absl::Status AddConnectionString(std::string_view source, std::string_view text,
                                 Given& given) {
  // It may have been read from a file that starts with a byte-order mark.
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Fields fields;
  const std::string bare = Unquote(Trim(text));
  for (const std::string_view field : Split(bare, ';')) {
    if (Trim(field).empty()) continue;
    const size_t equals = field.find('=');
    if (equals == field.npos) {
      return Error(MORTISE_INVALID_ARGUMENT, source,
                   " is written Name=value;Name=value");
    }
    // Of two with one name the last counts, as for Azure's own tool.
    fields.emplace(fields.begin(), Lower(Trim(field.substr(0, equals))),
                   Trim(field.substr(equals + 1)));
  }
  if (fields.empty()) return absl::OkStatus();
  if (Lower(ValueOf(fields, "usedevelopmentstorage")) == "true") {
    if (const std::string_view proxy =
            ValueOf(fields, "developmentstorageproxyuri");
        !proxy.empty() && given.endpoint.empty()) {
      MORTISE_ASSIGN_OR_RETURN(const Url url, ParseEndpoint(source, proxy));
      const bool has_port = !url.origin.ends_with(url.host);
      given.endpoint =
          Cat(url.origin, has_port ? "" : ":10000", "/devstoreaccount1");
    }
    return AddConnectionString(source, kEmulator, given);
  }
  std::string endpoint(ValueOf(fields, "blobendpoint"));
  std::string account(ValueOf(fields, "accountname"));
  if (endpoint.empty() && account.empty()) {
    return Error(MORTISE_INVALID_ARGUMENT, source,
                 " has no AccountName and no BlobEndpoint");
  }
  if (endpoint.empty()) {
    endpoint = Cat(
        Lower(FirstOf({ValueOf(fields, "defaultendpointsprotocol"), "https"})),
        "://", account, ".blob.",
        FirstOf({ValueOf(fields, "endpointsuffix"), kClouds[0]}));
  } else if (account.empty()) {
    MORTISE_ASSIGN_OR_RETURN(const Url url, ParseEndpoint(source, endpoint));
    account = AccountAt(url);
  }
  // Another account's key and address must not go with this one's name.
  if (!given.account.empty() && given.account != account) {
    return Error(MORTISE_INVALID_ARGUMENT, source, " is for the account ",
                 Quote(account), ", but the option account says ",
                 Quote(given.account));
  }
  given.account = account;
  given.endpoint = FirstOf({given.endpoint, endpoint});
  if (!given.key.empty() || !given.sas.empty()) return absl::OkStatus();
  given.key = ValueOf(fields, "accountkey");
  given.sas = ValueOf(fields, "sharedaccesssignature");
  return absl::OkStatus();
}

bool IsName(std::string_view name, std::string_view also) {
  return Escape(name, also) == name && !name.starts_with('.');
}

// Of "account.dfs.core.windows.net" or "account".
absl::StatusOr<std::string> EndpointOfHost(const std::string& account,
                                           std::string_view host) {
  std::string_view domain =
      host.substr(std::min(account.size() + 1, host.size()));
  if (domain.starts_with("dfs.") || domain.starts_with("blob.")) {
    domain.remove_prefix(domain.find('.') + 1);
  }
  if (domain.empty()) domain = kClouds[0];
  if (std::count(std::begin(kClouds), std::end(kClouds), domain)) {
    return Cat(account, ".blob.", domain);
  }
  return Error(
      MORTISE_INVALID_ARGUMENT, Quote(domain),
      " is not a domain of Azure's; name the service with the option endpoint");
}

}  // namespace

absl::Status CheckCredentials(const Credentials& credentials) {
  std::string bytes;
  if (const std::string_view key = ValueOf(credentials, kAccountKey);
      !key.empty()) {
    return absl::Base64Unescape(Cat(key), &bytes)
               ? absl::OkStatus()
               : Error(MORTISE_INVALID_ARGUMENT,
                       "the account key is not base64");
  }
  if (const std::string_view sas = ValueOf(credentials, kSas); !sas.empty()) {
    return sas.find("sig=") != sas.npos
               ? absl::OkStatus()
               : Error(MORTISE_INVALID_ARGUMENT, "the SAS has no sig= in it");
  }
  if (!ValueOf(credentials, kToken).empty()) return absl::OkStatus();
  return Error(MORTISE_INVALID_ARGUMENT,
               "there is no account_key, sas or token");
}

absl::StatusOr<Account> FindAccount(const Config& config) {
  const auto option = [&](std::string_view name) {
    return Cat(Trim(config.Text(name)));
  };
  Given options{option("account"), option("endpoint"), option(kAccountKey),
                option(kSas)};
  MORTISE_RETURN_IF_ERROR(AddConnectionString(
      "connection_string", config.Text("connection_string"), options));
  Given environment;
  MORTISE_RETURN_IF_ERROR(AddConnectionString(
      "AZURE_STORAGE_CONNECTION_STRING",
      Variable("AZURE_STORAGE_CONNECTION_STRING"), environment));
  const Given variables{FirstOf({Variable("AZURE_STORAGE_ACCOUNT"),
                                 Variable("AZURE_STORAGE_ACCOUNT_NAME")}),
                        Variable("AZURE_STORAGE_SERVICE_ENDPOINT"),
                        FirstOf({Variable("AZURE_STORAGE_KEY"),
                                 Variable("AZURE_STORAGE_ACCOUNT_KEY")}),
                        Variable("AZURE_STORAGE_SAS_TOKEN")};

  const std::string_view authority = config.authority();
  const size_t at = authority.find('@');
  const std::string host =
      at == authority.npos ? "" : Lower(authority.substr(at + 1));
  Account account;
  account.container = authority.substr(0, at);
  account.name = FirstOf({host.substr(0, host.find('.')), options.account,
                          environment.account, variables.account});
  if (!IsName(account.container, "$") || !IsName(account.name, "") ||
      account.name.find('.') != account.name.npos) {
    return Error(MORTISE_INVALID_ARGUMENT,
                 "that cannot be the name of a container or an account");
  }
  std::string endpoint;
  for (const Given* given : std::initializer_list<const Given*>{
           &options, &environment, &variables}) {
    if (!IsFor(*given, account.name, host)) continue;
    endpoint = FirstOf({endpoint, given->endpoint});
    Credentials& found =
        given == &options ? account.from_options : account.from_environment;
    if (found.values.empty()) found = given->credentials();
  }
  if (account.name.empty() && endpoint.empty()) return account;
  if (endpoint.empty()) {
    MORTISE_ASSIGN_OR_RETURN(endpoint, EndpointOfHost(account.name, host));
  }
  MORTISE_ASSIGN_OR_RETURN(account.endpoint,
                           ParseEndpoint("the endpoint", endpoint));
  if (account.name.empty()) account.name = AccountAt(account.endpoint);
  return account;
}

}  // namespace mortise::azure
