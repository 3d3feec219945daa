// Real URLs, and the secrets that URIs carry.

#include "base/urls.h"

#include "mortise/host/uri.h"
#include "support/testing.h"

namespace mortise {
namespace {

TEST(Urls, QuotingBlanksPasswordsAndQueries) {
  const std::pair<const char*, const char*> cases[] = {
      {"s3://key:pa@ss@bucket/a?b", "s3://key:(secret)@bucket/a?b"},
      {"HTTPS://u:p@h:8/a?sig=1 2#f", "HTTPS://u:(secret)@h:8/a?(secret)"},
      {"http://h?sig=1", "http://h?(secret)"},
      {"http://h/a?next=s3://b", "http://h/a?(secret)"},
      {"http://h/to/s3://b?sig=1", "http://h/to/s3://b?(secret)"},
      {"http://u:p?w@h/a", "http://u:(secret)"},
      {"http://h?from=a:b@c&sig=1", "http://h?(secret)"},
      {"zip://https://u:p@h/a?s", "zip://https://u:(secret)@h/a?(secret)"},
      {"bundle://bundle://http://u:p@h/a?s!/b!/c",
       "bundle://bundle://http://u:(secret)@h/a?(secret)"},
      {"https://token@h/a", "https://(secret)@h/a"},
      {"https://token:@h/a", "https://(secret)@h/a"},
      {"https://u:pa/ss@h/a", "https://u:(secret)@h/a"},
      {"https://h:8?to=/a@b", "https://h:8?(secret)"},
  };
  for (const auto& [uri, blanked] : cases) {
    EXPECT_EQ(Quote(uri), Cat("'", blanked, "'"));
    EXPECT_EQ(BlankUri(blanked), blanked);
  }
  for (const char* plain :
       {"abfs://container@account:443/a:b@c", "a:b@c?d", "s3://b/a?b#c",
        "http://[::1]:80/a#b", "http://h:8/a@b", "://"}) {
    EXPECT_EQ(Quote(plain), Cat("'", plain, "'"));
  }
}

TEST(Urls, AMessageKeepsWhatFollowsAUrl) {
  EXPECT_EQ(BlankUrisIn("GET http://h/a?s=1 and 'ftp://u:p@h': why?"),
            "GET http://h/a?(secret) and 'ftp://u:(secret)@h': why?");
  EXPECT_EQ(BlankUrisIn("('http://u:p'w@h/a?name=UTF-8''b&sig=1'), http://"),
            "('http://u:(secret)@h/a?(secret)'), http://");
}

TEST(Urls, NoSecretOfANestedUrlReachesAnErrorALogOrATrace) {
  const TempDir scratch;
  LogRecorder log;
  const mortise_host_config config{sizeof config, log.service(), nullptr};
  const Host host = NewHost({"signed_urls"}, 0, &config);
  Must(host.Load(BundledPlugin("bundle")));
  Must(host.SetOption("", "trace", scratch / "trace"));
  std::string shown;
  for (const char* uri :
       {"bundle://https://me:hunter2@host/m.zip?sig=hunter2!/a",
        "BUNDLE://HTTPS://hunter2@host?sig=hunter2!/a",
        "bundle://bundle://https://me:hunter2@host/m.zip?s=hunter2!/n.zip!/a",
        "bundle://https://me:hunter2@host/m.zip?sig=hunter2"}) {
    shown += host.ReadFile(kForever, uri).status().ToString();
    shown += host.Children(kForever, uri).status().ToString();
    shown += host.Copy(kForever, uri, "mem:///copy").ToString();
  }
  for (const std::string& line : log.lines()) shown += line;
  for (const auto& [name, count] : host.Counters()) shown += name;
  EXPECT_THAT(shown + Get(scratch / "trace"), Not(HasSubstr("hunter")));
  EXPECT_THAT(Get(scratch / "trace"),
              HasSubstr("\"//me:(secret)@host/m.zip?(secret)\""));
}

TEST(Urls, SpellingsOfOneOriginAreTheSame) {
  EXPECT_EQ(WebOrigin("HTTP", "me:p@ss@Host:80"), "http://host");
  EXPECT_EQ(WebOrigin("https", "[::1]:443"), "https://[::1]");
  EXPECT_EQ(WebOrigin("https", "host:80"), "https://host:80");
  EXPECT_EQ(WebOrigin("http", "host:8080"), "http://host:8080");
}

TEST(Urls, NoSecretReachesAnErrorALogOrATrace) {
  const TempDir scratch;
  LogRecorder log;
  const mortise_host_config config{sizeof config, log.service(), nullptr};
  const Host host = NewHost({"signed_urls"}, 0, &config);
  Must(host.SetOption("", "trace", scratch / "trace"));
  // So long that quoting leaves out the middle, with the '?' in it.
  const std::string name(300, 'n');
  const absl::Status status = host.Exists(
      kForever, Cat("https://me:hunter2@host/", name, "?", name, "=hunter2"));
  EXPECT_ERROR(status, PERMISSION_DENIED, "me:(secret)@host", "was refused");
  for (const std::string& text :
       {status.ToString(), log.lines().at(0), Get(scratch / "trace")}) {
    EXPECT_THAT(text, AllOf(HasSubstr("n?(secret)"), Not(HasSubstr("hunter"))));
  }
}

TEST(Urls, AQueryEndsTheAuthorityOnlyOfAUrl) {
  const Host host = NewHost({"signed_urls"});
  EXPECT_EQ(Must(host.ReadFile(kForever, "https://host?x=1/2")),
            "host /?x=1/2");
  EXPECT_EQ(ParseUri("s3://host?x=1/2").authority, "host?x=1");
}

TEST(Urls, AFileIsCopiedWithoutStatAndWithoutASize) {
  const Host host = NewHost({"signed_urls"});
  Must(host.Copy(kForever, "https://h/large?s", "mem:///copy"));
  EXPECT_TRUE(Must(host.ReadFile(kForever, "mem:///copy")) ==
              "h /large?s" + std::string(3 << 20, '.'));
}

}  // namespace
}  // namespace mortise
