#include "credentials.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "client/program.h"
#include "errors.h"
#include "formats/settings.h"
#include "formats/xml.h"
#include "instance.h"
#include "signing.h"

namespace mortise::s3 {
namespace {

using namespace cloud;
using namespace objects;
using Found = absl::StatusOr<Credentials>;

constexpr size_t kLongestRoleChain = 16;

template <typename... Pieces>
absl::Status Wrong(const Pieces&... pieces) {
  return Error(MORTISE_UNAUTHENTICATED, pieces...);
}

Found Keys(std::string_view id, std::string_view secret, std::string_view token,
           std::string_view expiry = "") {
  if (id.empty() && secret.empty()) return NotSet();
  if (id.empty()) return Wrong("there is a secret access key but no key id");
  if (secret.empty())
    return Wrong("there is a key id but no secret access key");
  const int64_t expires_ns = ParseIsoTime(expiry);
  if (!expiry.empty() && expires_ns == 0) {
    return Wrong("the expiry ", Quote(expiry), " is not a time in RFC 3339");
  }
  return Credentials{
      {{kKeyId, Cat(id)}, {kSecret, Cat(secret)}, {kSessionToken, Cat(token)}},
      expires_ns};
}

// For a place that has been named, and so is not to be passed over.
Found Required(Found found) {
  if (!absl::IsNotFound(found.status())) return found;
  return Wrong("it has no keys (", found.status().message(), ")");
}

Found KeysIn(const Section& section) {
  // The AWS tools take these as a part of the key, and the store then says no
  // more than that the key is wrong.
  for (const char* name : {"aws_access_key_id", "aws_secret_access_key",
                           "aws_session_token", "aws_security_token"}) {
    const std::string_view value = SettingIn(section, name);
    if (value.find('\n') != value.npos)
      return Wrong(name, " runs on into the line below it, which is indented");
    const bool stray =
        value.find_first_of("\"'") == 0 || value.find(" #") != value.npos ||
        !std::all_of(value.begin(), value.end(), absl::ascii_isprint);
    if (stray) {
      return Wrong(name,
                   " has quotes, a comment or a character that is not ASCII");
    }
  }
  return Keys(SettingIn(section, "aws_access_key_id"),
              SettingIn(section, "aws_secret_access_key"),
              FirstOf({SettingIn(section, "aws_security_token"),
                       SettingIn(section, "aws_session_token")}));
}

Found KeysIn(const Json& json, const char* token_name) {
  return Required(Keys(json["AccessKeyId"].text(),
                       json["SecretAccessKey"].text(), json[token_name].text(),
                       json["Expiration"].text()));
}

Found FromEnvironment() {
  return Keys(
      Variable("AWS_ACCESS_KEY_ID"), Variable("AWS_SECRET_ACCESS_KEY"),
      FirstOf({Variable("AWS_SESSION_TOKEN"), Variable("AWS_SECURITY_TOKEN")}),
      Variable("AWS_CREDENTIAL_EXPIRATION"));
}

// `description` names the command in an error.
Found FromProcess(const Context& context, std::string_view command,
                  std::string_view description = "credential_process") {
  const auto run = [&]() -> Found {
    MORTISE_ASSIGN_OR_RETURN(const std::string output,
                             OutputOf(context, Cat(command)));
    MORTISE_ASSIGN_OR_RETURN(const Json json, Json::Parse(output));
    if (json["Version"].text() != "1") return Wrong("its Version is not 1");
    return KeysIn(json, "SessionToken");
  };
  Found found = run();
  return found.ok() ? found
                    : Wrong(description, ": ", found.status().message());
}

// For a profile whose `setting` asks for a login or a one-time code. The AWS
// tool keeps and renews such sessions, and the user has it in order to begin
// them.
Found FromAwsTool(const Context& context, const Profile& profile,
                  std::string_view setting) {
  constexpr std::string_view kCommand = "aws configure export-credentials";
  const std::string name = absl::StrReplaceAll(profile.name, {{"'", "'\\''"}});
  return FromProcess(
      context, Cat("exec ", kCommand, " --profile='", name, "'"),
      Cat(Quote(profile.name), " has ", setting,
          ", which needs version 2 of the AWS tool on PATH; ", kCommand));
}

// In the clear, a token goes only to this machine or to the container's agent.
bool IsContainerAgent(const Url& url) {
  return url.secure() || (HasAddress(url) && url.host.starts_with("127.")) ||
         url.host == "localhost" || url.host == "[::1]" ||
         url.host == "169.254.170.2" || url.host == "169.254.170.23" ||
         url.host == "[fd00:ec2::23]";
}

class Sts final : public Service {
 public:
  using Service::Service;

  absl::Status Authorize(const Context&, Request& request) override {
    if (request.credentials->values.contains(kKeyId))
      Signer("sts").Sign(request, NowNs());
    return absl::OkStatus();
  }
  absl::Status Check(const Request&, const Reply& reply) override {
    return reply.succeeded() ? absl::OkStatus() : ErrorFor(reply);
  }
};

struct Finder {
  Client& client;
  // The chosen profile, whose addresses hold for every profile in a chain.
  Profile chosen;
  HostChoice sts;

  Found FromContainer(const Context& context) const {
    const std::string path = Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const std::string text =
        path.empty() ? Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")
                     : "http://169.254.170.2" + path;
    if (text.empty()) return NotSet();
    MORTISE_ASSIGN_OR_RETURN(const Url url, ParseUrl(text));
    if (!IsContainerAgent(url)) {
      return Wrong(url.origin,
                   " is not https, this machine or a container's agent");
    }
    std::string token = Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (const std::string file =
            Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
        !file.empty()) {
      MORTISE_ASSIGN_OR_RETURN(token, ReadTokenFile(file));
    }
    Request request = RequestTo("GET", url);
    request.on_link = !url.secure();
    request.Add("authorization", token);
    request.credentials =
        std::make_shared<Credentials>(Credentials{{{"token", token}}});
    MORTISE_ASSIGN_OR_RETURN(const Json json,
                             FetchJson(context, client, request));
    return KeysIn(json, "Token");
  }

  Found FromInstance(const Context& context) const {
    MORTISE_ASSIGN_OR_RETURN(const Json json,
                             FetchInstanceRole(context, client, chosen));
    return KeysIn(json, "Token");
  }

  absl::StatusOr<Url> StsAddress(const Profile& role) const {
    MORTISE_ASSIGN_OR_RETURN(const std::string first, chosen.EndpointOf("sts"));
    MORTISE_ASSIGN_OR_RETURN(const std::string second, role.EndpointOf("sts"));
    return ParseEndpoint("the endpoint of STS",
                         FirstOf({first, second, sts.StsHost()}));
  }

  // `signer` is null for an action that needs no signature.
  Found AskSts(const Context& context, const Profile& profile, Fields form,
               std::string_view session_name, const Credentials* signer) const {
    const std::string action(ValueOf(form, "Action"));
    form.insert(
        form.end(),
        {{"Version", "2011-06-15"},
         {"RoleSessionName",
          FirstOf({session_name, Cat("mortise-", NowNs() / 1'000'000)})}});
    for (const auto& [setting, field] :
         {std::pair{"external_id", "ExternalId"},
          {"duration_seconds", "DurationSeconds"}}) {
      if (signer && !profile[setting].empty())
        form.emplace_back(field, profile[setting]);
    }
    MORTISE_ASSIGN_OR_RETURN(const Url url, StsAddress(profile));
    Request request = RequestTo("POST", url);
    SetForm(request, form, {"WebIdentityToken"});
    if (signer) request.credentials = std::make_shared<Credentials>(*signer);
    request.signed_for = sts.region;
    const auto reply = Sts(client).Fetch(context, std::move(request));
    if (!reply.ok()) {
      const absl::Status failure = WithPrefix(
          reply.status(), Cat(action, " ", Quote(ValueOf(form, "RoleArn"))));
      return absl::IsNotFound(failure) ? Wrong(failure.message()) : failure;
    }
    pugi::xml_document document;
    MORTISE_ASSIGN_OR_RETURN(
        const pugi::xml_node root,
        ParseXml(reply->body, action + "Response", document));
    const pugi::xml_node keys =
        root.child((action + "Result").c_str()).child("Credentials");
    return Required(Keys(
        keys.child_value("AccessKeyId"), keys.child_value("SecretAccessKey"),
        keys.child_value("SessionToken"), keys.child_value("Expiration")));
  }

  Found FromWebIdentity(const Context& context, const Profile& profile,
                        bool with_environment) const {
    const auto get = [&](const char* variable, std::string_view setting) {
      return FirstOf(
          {with_environment ? Variable(variable) : "", profile[setting]});
    };
    const std::string file =
        get("AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    if (file.empty()) return NotSet();
    const std::string role = get("AWS_ROLE_ARN", "role_arn");
    if (role.empty())
      return Wrong("there is a web identity token but no role ARN");
    MORTISE_ASSIGN_OR_RETURN(const std::string token,
                             ReadTokenFile(ExpandHome(file)));
    return AskSts(context, profile,
                  {{"Action", "AssumeRoleWithWebIdentity"},
                   {"RoleArn", role},
                   {"WebIdentityToken", token}},
                  get("AWS_ROLE_SESSION_NAME", "role_session_name"), nullptr);
  }

  // What a profile has without assuming a role through another.
  Found OwnOf(const Context& context, const Profile& profile,
              bool with_environment) const {
    Found found = FromWebIdentity(context, profile, with_environment);
    if (!absl::IsNotFound(found.status())) return found;
    const std::string_view command = profile["credential_process"];
    // A process beside a login is there for programs other than the AWS tool.
    const auto log_in = [&](std::string_view setting) {
      return command.empty() ? FromAwsTool(context, profile, setting)
                             : FromProcess(context, command);
    };
    for (const char* setting : {"sso_role_name", "sso_account_id"}) {
      if (!profile[setting].empty()) return log_in(setting);
    }
    if (HasKeyId(profile.in_credentials)) return KeysIn(profile.in_credentials);
    if (!profile["login_session"].empty()) return log_in("login_session");
    if (!command.empty()) return FromProcess(context, command);
    found = KeysIn(profile.in_config);
    // A secret with no key id is an error only if the profile has nothing else.
    return absl::IsNotFound(found.status()) ? KeysIn(profile.in_credentials)
                                            : found;
  }

  static bool HasKeyId(const Section& section) {
    return !SettingIn(section, "aws_access_key_id").empty();
  }

  static bool AssumesRole(const Profile& profile) {
    return !profile["role_arn"].empty() &&
           profile["web_identity_token_file"].empty();
  }

  Found SourceOf(const Context& context, const Profile& profile,
                 std::vector<std::string> chain) const {
    const std::string_view named = profile["source_profile"];
    const std::string kind = Lower(profile["credential_source"]);
    if (named.empty() == kind.empty()) {
      return Wrong(Quote(profile.name),
                   " has role_arn, and so needs one of source_profile and "
                   "credential_source");
    }
    if (kind == "environment") return FromEnvironment();
    if (kind == "ecscontainer") return FromContainer(context);
    if (kind == "ec2instancemetadata") return FromInstance(context);
    if (!kind.empty())
      return Wrong(
          "credential_source is ", Quote(kind),
          ", and not Environment, EcsContainer or Ec2InstanceMetadata");
    MORTISE_ASSIGN_OR_RETURN(const Profile source, LoadProfile(named));
    if (!AssumesRole(source) || !source["aws_access_key_id"].empty()) {
      return OwnOf(context, source, false);
    }
    chain.push_back(profile.name);
    if (std::count(chain.begin(), chain.end(), named) ||
        chain.size() > kLongestRoleChain) {
      return Wrong("source_profile leads in a circle, or through more than ",
                   kLongestRoleChain, " roles, at ", Quote(named));
    }
    return AssumeRole(context, source, std::move(chain));
  }

  Found AssumeRole(const Context& context, const Profile& profile,
                   std::vector<std::string> chain) const {
    if (!profile["mfa_serial"].empty())
      return FromAwsTool(context, profile, "mfa_serial");
    MORTISE_ASSIGN_OR_RETURN(
        const Credentials signer,
        Required(SourceOf(context, profile, std::move(chain))));
    return AskSts(
        context, profile,
        {{"Action", "AssumeRole"}, {"RoleArn", Cat(profile["role_arn"])}},
        profile["role_session_name"], &signer);
  }

  Found FromProfile(const Context& context, const std::string& name,
                    bool with_environment) const {
    const auto profile = LoadProfile(name);
    if (!profile.ok() && !absl::IsNotFound(profile.status()))
      return profile.status();
    if (profile.ok() && AssumesRole(*profile))
      return AssumeRole(context, *profile, {});
    Found found = OwnOf(context, profile.value_or(Profile()), with_environment);
    if (!absl::IsNotFound(found.status())) return found;
    return profile.ok() ? NotSet(Cat(Quote(name), " has no keys"))
                        : profile.status();
  }
};

}  // namespace

std::string ChosenProfile(const Config& config) {
  return FirstOf({config.Text("profile"), Variable("AWS_PROFILE"),
                  Variable("AWS_DEFAULT_PROFILE")});
}

absl::StatusOr<std::vector<CredentialSource>> CredentialSources(
    const Config& config, Client& client, const Profile& profile,
    const HostChoice& sts) {
  const Found given =
      config.Bool("anonymous")
          ? Credentials()
          : Keys(Trim(config.Text(kKeyId)), Trim(config.Text(kSecret)),
                 Trim(config.Text(kSessionToken)));
  if (given.ok()) return std::vector{Fixed("the options", *given)};
  if (!absl::IsNotFound(given.status())) {
    return Error(MORTISE_INVALID_ARGUMENT, "in the options, ",
                 given.status().message());
  }
  std::vector<CredentialSource> sources = {
      {"the options", [](const Context&) { return NotSet(); }},
      HostCallback(config, [](const Credentials& keys) {
        return Required(Keys(ValueOf(keys, kKeyId), ValueOf(keys, kSecret), ""))
            .status();
      })};
  // A profile that the program names wins over the environment.
  const bool with_environment = config.Text("profile").empty();
  if (with_environment) {
    sources.push_back(
        {"the environment", [](const Context&) { return FromEnvironment(); }});
  }
  const Finder finder{client, profile, sts};
  const std::string name = FirstOf({ChosenProfile(config), "default"});
  sources.insert(
      sources.end(),
      {{"the profile or web identity",
        [=](const Context& context) {
          return finder.FromProfile(context, name, with_environment);
        }},
       {"the container",
        [=](const Context& context) { return finder.FromContainer(context); }},
       {"the instance's metadata",
        [=](const Context& context) { return finder.FromInstance(context); },
        true}});
  return sources;
}

}  // namespace mortise::s3
