#include "profiles.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "formats/settings.h"
#include "formats/text.h"

namespace mortise::s3 {
namespace {

using cloud::FirstOf;
using cloud::Variable;

// Replaces each $NAME and ${NAME} that is set, as Python's expandvars does.
std::string ExpandVariables(std::string path) {
  for (size_t at = path.find('$'); at != path.npos; at = path.find('$', at)) {
    const bool braced = path[at + 1] == '{';
    const size_t start = at + 1 + braced;
    size_t end = start;
    while (absl::ascii_isalnum(path[end]) || path[end] == '_') ++end;
    const std::string value = Variable(path.substr(start, end - start).c_str());
    if (value.empty() || (braced && path[end] != '}')) {
      ++at;
    } else {
      path.replace(at, end + braced - at, value);
      at += value.size();
    }
  }
  return path;
}

struct SharedFile {
  std::string description;  // Its path, and why it was not read if it was not.
  ConfigFile sections{};
};

absl::StatusOr<SharedFile> LoadFile(const char* variable,
                                    std::string_view usual_path) {
  const std::string path = cloud::ExpandHome(
      ExpandVariables(FirstOf({Variable(variable), usual_path})));
  const auto text = cloud::ReadSettingsFile(path);
  if (absl::IsNotFound(text.status())) return SharedFile{Quote(path)};
  if (std::error_code ignored;
      !text.ok() && (faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) != 0 ||
                     std::filesystem::is_directory(path, ignored))) {
    return SharedFile{Cat(Quote(path), " (", text.status().message(), ")")};
  }
  MORTISE_RETURN_IF_ERROR(text.status());
  auto sections = ParseConfigFile(*text);
  if (!sections.ok()) return WithPrefix(sections.status(), Quote(path));
  return SharedFile{Quote(path), *std::move(sections)};
}

// Splits a title at spaces, with quotes and backslashes as in a shell. It has
// no words if a quote is left open.
std::vector<std::string> WordsOf(std::string_view title) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < title.size(); ++i) {
    const char letter = title[i];
    if (!quote && absl::ascii_isblank(letter)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = i + 1 < title.size() ? title[i + 1] : '\0';
    if (letter == '\\' && next &&
        (!quote || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += title[++i];
    } else if (quote ? letter == quote : letter == '"' || letter == '\'') {
      quote = quote ? '\0' : letter;
    } else {
      words.back() += letter;
    }
  }
  return quote ? std::vector<std::string>() : words;
}

// Whether the AWS tools take the title for [KIND NAME], or for [NAME] if `kind`
// is empty.
bool Names(std::string_view title, std::string_view kind,
           std::string_view name) {
  if (kind.empty()) return title == name;
  if (kind == "profile" && title == "default") return name == title;
  const std::vector<std::string> words = WordsOf(title);
  return title.starts_with(kind) && words.size() == 2 && words[1] == name;
}

// The last section that has the name. Failing that, one whose title would have
// it but for spacing and quotes, such as [ profile my name ].
const Section* FindSection(const SharedFile& file, std::string_view kind,
                           std::string_view name) {
  const Section* exact = nullptr;
  const Section* untidy = nullptr;
  for (const auto& [title, settings] : file.sections) {
    std::string tidied = absl::StrReplaceAll(title, {{"\"", ""}});
    absl::RemoveExtraAsciiWhitespace(&tidied);
    if (Names(title, kind, name)) exact = &settings;
    if (Names(tidied, kind, name) || tidied == Cat(kind, " ", name))
      untidy = &settings;
  }
  return exact ? exact : untidy;
}

// A command may run over several lines. Any other value that does has swallowed
// a setting that was indented by mistake. That may be a secret, so it is cut
// out before an error can quote it; the value is still as wrong as it was.
Section WithContinuationsResolved(const Section* found) {
  Section section = found ? *found : Section();
  for (auto& [name, value] : section) {
    if (name == "credential_process") {
      absl::StrReplaceAll({{"\\\n", " "}, {"\n", " "}}, &value);
    } else if (const size_t end = value.find('\n'); end != value.npos) {
      value.replace(end, value.npos, "\n(and the indented lines below it)");
    }
  }
  return section;
}

absl::Status NoSuchProfile(std::string_view name, const SharedFile& config,
                           const SharedFile& credentials) {
  // It is mostly there, in another case or with "profile" misplaced.
  std::string near;
  for (const SharedFile* file : {&config, &credentials}) {
    for (const TitledSection& section : file->sections) {
      if (cloud::Lower(section.title).ends_with(cloud::Lower(name)))
        near = Cat(", though there is a [", Printable(section.title), "]");
    }
  }
  return Error(MORTISE_NOT_FOUND, "there is no [",
               name == "default" ? "" : "profile ", Printable(name), "] in ",
               config.description, " and no [", Printable(name), "] in ",
               credentials.description, near);
}

}  // namespace

std::string_view Profile::operator[](std::string_view setting) const {
  const bool overridden =
      in_credentials.contains(setting.substr(0, setting.find('.')));
  return SettingIn(overridden ? in_credentials : in_config, setting);
}

std::string Profile::VariableOrSetting(std::string_view setting) const {
  const std::string variable = absl::AsciiStrToUpper(Cat("AWS_", setting));
  return FirstOf({Variable(variable.c_str()), (*this)[setting]});
}

absl::StatusOr<bool> Profile::Flag(std::string_view setting) const {
  const std::string text = VariableOrSetting(setting);
  bool value = false;
  if (text.empty() || absl::SimpleAtob(text, &value)) return value;
  return Error(MORTISE_INVALID_ARGUMENT, "the AWS setting ", setting, " is ",
               Quote(text), "; it must be true or false");
}

absl::StatusOr<std::string> Profile::EndpointOf(
    std::string_view service) const {
  MORTISE_ASSIGN_OR_RETURN(const bool ignored,
                           Flag("ignore_configured_endpoint_urls"));
  if (ignored) return "";
  const std::string own =
      absl::AsciiStrToUpper(Cat("AWS_ENDPOINT_URL_", service));
  std::string endpoint =
      FirstOf({Variable(own.c_str()), Variable("AWS_ENDPOINT_URL")});
  if (!endpoint.empty()) return endpoint;
  MORTISE_RETURN_IF_ERROR(services.status());
  return FirstOf({SettingIn(*services, Cat(service, ".endpoint_url")),
                  (*this)["endpoint_url"]});
}

absl::StatusOr<Profile> LoadProfile(std::string_view name) {
  MORTISE_ASSIGN_OR_RETURN(const SharedFile config,
                           LoadFile("AWS_CONFIG_FILE", "~/.aws/config"));
  MORTISE_ASSIGN_OR_RETURN(
      const SharedFile credentials,
      LoadFile("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"));
  const Section* in_config = FindSection(config, "profile", name);
  const Section* in_credentials = FindSection(credentials, "", name);
  if (!in_config && !in_credentials)
    return NoSuchProfile(name, config, credentials);

  Profile profile{Cat(name), WithContinuationsResolved(in_config),
                  WithContinuationsResolved(in_credentials)};
  const std::string_view services = profile["services"];
  if (services.empty()) return profile;
  if (const Section* found = FindSection(config, "services", services)) {
    profile.services = *found;
  } else {
    profile.services = Error(MORTISE_INVALID_ARGUMENT, "there is no [services ",
                             Printable(services), "] in ", config.description);
  }
  return profile;
}

}  // namespace mortise::s3
