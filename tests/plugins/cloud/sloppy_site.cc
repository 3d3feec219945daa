#include "sloppy_site.h"

#include <random>

#include "absl/strings/ascii.h"

namespace mortise {
namespace {

// The bits of Habits::quirks. The higher ones are for redirects.
enum Quirk : uint32_t {
  kInterimReplies = 1 << 0,
  kBareLineFeeds = 1 << 1,
  kCapitals = 1 << 2,
  kFoldedHeader = 1 << 3,
  kUnaskedEncoding = 1 << 4,
  kNoReasonPhrase = 1 << 5,
  kRedirectsElsewhere = 1 << 6,
};

// Marks that a client must not encode, since a signature covers them.
constexpr std::string_view kOddParameter = "&marks={a|b}^c%2Fd";

std::string InChunks(std::string_view body) {
  std::string chunks;
  for (size_t size = 7; !body.empty(); size *= 9) {
    const std::string_view piece = body.substr(0, size);
    chunks += Cat(absl::Hex(piece.size()), ";note=1\r\n", piece, "\r\n");
    body.remove_prefix(piece.size());
  }
  return chunks + "0\r\nTrailer-Note: 1\r\n\r\n";
}

}  // namespace

Habits Habits::Draw(uint32_t seed) {
  std::mt19937 random(seed);
  // The plain habit is drawn more often, so that each other one is also met
  // alone.
  const auto draw = [&]<typename Habit>(Habit count) {
    return random() % 4 == 0
               ? Habit{}
               : static_cast<Habit>(random() % static_cast<uint32_t>(count));
  };
  return {static_cast<Ranges>(seed % static_cast<uint32_t>(Ranges::kCount)),
          draw(Framing::kCount),
          draw(Validators::kCount),
          draw(Link::kCount),
          random() % 10 == 0 ? 20 : static_cast<int>(1 + random() % 3),
          static_cast<uint32_t>(random())};
}

std::string Habits::ToString() const {
  return Cat("ranges ", static_cast<int>(ranges), ", framing ",
             static_cast<int>(framing), ", validators ",
             static_cast<int>(validators), ", link ", static_cast<int>(link),
             ", redirects ", redirects, ", quirks ", absl::Hex(quirks));
}

Message AnswerRange(Message whole, std::string_view range, Ranges habit) {
  using enum Ranges;
  const size_t size = whole.body.size();
  whole.status = 200;
  whole.Set("content-range", "").Set("content-length", Cat(size));
  if (range.empty() || habit == kIgnored) return whole;
  size_t first = std::stoul(Cat(range.substr(6)));
  size_t end =
      std::min(std::stoul(Cat(range.substr(range.find('-') + 1))) + 1, size);
  const int refusal = habit == kRefused400                    ? 400
                      : habit == kRefused500                  ? 500
                      : habit == kRefused416 || first >= size ? 416
                                                              : 0;
  if (refusal) return {refusal, "", {{"content-length", "0"}}};

  if (habit == kShortened || habit == kShortenedWithStatus200)
    end = std::min(end, first + 100'000);
  if (habit == kWidened) {
    first -= first % 65'536;
    end = std::min(end + 1000, size);
  }
  if (habit == kToTheEnd) end = size;
  if (habit == kAlwaysFromTheStart) end -= std::exchange(first, 0);
  const bool no_total =
      habit == kUnknownTotal || habit == kUnknownTotalWithStatus200;
  if (habit != kUnlabelled200 && habit != kUnlabelled206) {
    whole.Set("content-range",
              Cat(habit == kMisspelt ? "Bytes=" : "bytes ", first, "-",
                  habit == kEndOneTooHigh ? end : end - 1, "/",
                  no_total ? "*" : Cat(size)));
  }
  if (habit != kWholeUnderLabel200 && habit != kWholeUnderLabel206)
    whole.body = whole.body.substr(first, end - first);
  if (habit != kLengthOfWhole)
    whole.Set("content-length", Cat(whole.body.size()));
  const bool says_200 = habit == kWithStatus200 || habit == kUnlabelled200 ||
                        habit == kShortenedWithStatus200 ||
                        habit == kWholeUnderLabel200 ||
                        habit == kUnknownTotalWithStatus200;
  whole.status = says_200 ? 200 : 206;
  return whole;
}

SloppySite::SloppySite(const Habits& habits, std::string content)
    : habits_(habits), content_(std::move(content)) {
  for (FaultServer* server : {&front_, &mirror_})
    server->Handle([this](Exchange& exchange) { Serve(exchange); });
}

void SloppySite::Cut(int reply, size_t bytes) {
  const std::lock_guard lock(mutex_);
  cut_ = {replies_ + reply, bytes};
}

void SloppySite::Replace(int reply, std::string content) {
  const std::lock_guard lock(mutex_);
  replacement_ = {replies_ + reply, std::move(content)};
}

int SloppySite::replies() const {
  const std::lock_guard lock(mutex_);
  return replies_;
}

void SloppySite::Serve(Exchange& exchange) {
  std::unique_lock lock(mutex_);
  const int index = replies_++;
  if (replacement_ && replacement_->first == index) {
    content_ = replacement_->second;
    ++generation_;
  }
  std::optional<Message> reply = Admit(exchange.request);
  if (!reply) reply = File(exchange.request);
  const size_t most = cut_ && cut_->first == index ? cut_->second : SIZE_MAX;
  lock.unlock();
  const std::string bytes = Encode(*std::move(reply));
  exchange.SendRaw(std::string_view(bytes).substr(0, most));
}

// Gives the reply for a request that does not get the file.
std::optional<Message> SloppySite::Admit(const Message& request) {
  if (habits_.link == Link::kNone) return {};
  const std::string path = request.path();
  if (path == "/files/start") return Redirect(request, 1);
  if (path == "/files/step")
    return Redirect(request, std::stoi(request.Parameter("n")));
  const auto found = tickets_.find(request.Parameter("ticket"));
  if (path != "/files/the é" || found == tickets_.end() ||
      !request.Has(kOddParameter)) {
    return Message{404};
  }
  const int uses = ++found->second.uses;
  switch (habits_.link) {
    case Link::kSignedForRange:
      if (request["range"] != found->second.range) return Message{403};
      break;
    case Link::kLapsing:
      if (uses > 2) return Message{habits_.quirks >> 8 & 1 ? 404 : 403};
      break;
    case Link::kLapsingIntoAPage:
      if (uses > 2) return Message{200, "<html>This link has lapsed.</html>"};
      break;
    case Link::kSingleUse:
      if (uses > 1) return Message{410};
      break;
    case Link::kNeedsCookie:
      if (request["cookie"] != "pass=" + found->first) return Message{403};
      break;
    default:
      break;
  }
  return {};
}

Message SloppySite::Redirect(const Message& request, int step) {
  constexpr int kCodes[] = {302, 301, 303, 307, 308, 300};
  const uint32_t draw = habits_.quirks ? (habits_.quirks >> 9) + step : 0;
  Message reply{kCodes[draw % 6], draw % 2 ? "Moved" : ""};
  std::string name = Cat("step?n=", step + 1);
  if (step == habits_.redirects) {
    const std::string ticket = Cat(tickets_.size());
    tickets_[ticket].range = request["range"];
    name = Cat(draw % 2 ? "the é" : "the%20%C3%A9", "?ticket=", ticket,
               kOddParameter);
    reply.Set("set-cookie", Cat("pass=", ticket, "; Path=/files; HttpOnly"));
  }
  const int port =
      (habits_.quirks & kRedirectsElsewhere ? mirror_ : front_).port();
  const std::string spellings[] = {
      Cat("http://127.0.0.1:", port, "/files/", name),
      Cat("HTTP://127.0.0.1:", port, "/files/", name, "#part"),
      Cat("//127.0.0.1:", port, "/files/", name),
      "/files/" + name,
      name,
      "./" + name,
      "../files/" + name};
  return reply.Set("location", spellings[draw % 7]);
}

Message SloppySite::File(const Message& request) {
  Message whole{200, content_};
  const int turn = files_served_++;
  switch (habits_.validators) {
    case Validators::kStrongTag:
      whole.Set("etag", Cat("\"", generation_, "\""));
      break;
    case Validators::kWeakTag:
      whole.Set("etag", "W/\"same\"");
      whole.Set("last-modified", "Sat, 01 Jan 2000 00:00:00 GMT");
      break;
    case Validators::kTwoMirrors:
      whole.Set("etag", Cat("\"", generation_, "-", turn / 2 % 2, "\""));
      break;
    case Validators::kVaryingTag:
      whole.Set("etag", Cat("\"", turn, "\""));
      break;
    case Validators::kOldDate:
      whole.Set("last-modified",
                Cat("Sat, 01 Jan 2000 00:00:0", generation_, " GMT"));
      break;
    case Validators::kRecentDate:
      for (const char* header : {"last-modified", "date"})
        whole.Set(header, "Sat, 01 Jan 2000 00:00:00 GMT");
      break;
    default:
      break;
  }
  if (habits_.quirks & kUnaskedEncoding) whole.Set("content-encoding", "gzip");
  return AnswerRange(std::move(whole), request["range"], habits_.ranges);
}

std::string SloppySite::Encode(Message reply) const {
  const auto has = [&](Quirk quirk) { return (habits_.quirks & quirk) != 0; };
  const std::string length = reply["content-length"].empty()
                                 ? Cat(reply.body.size())
                                 : reply["content-length"];
  reply.Set("content-length", "").Set("connection", "close");
  switch (habits_.framing) {
    case Framing::kChunkedWithWrongLength:
      reply.Set("content-length", "3");
      [[fallthrough]];
    case Framing::kChunked:
      reply.Set("transfer-encoding", "chunked");
      reply.body = InChunks(reply.body);
      break;
    case Framing::kLengthTwice:
      reply.headers.emplace_back("content-length", length);
      [[fallthrough]];
    case Framing::kLength:
    case Framing::kHttp10:
      reply.headers.emplace_back("content-length", length);
      break;
    default:
      break;
  }
  const char* end = has(kBareLineFeeds) ? "\n" : "\r\n";
  std::string head;
  if (has(kInterimReplies) && habits_.framing != Framing::kHttp10) {
    head = Cat("HTTP/1.1 100 Continue", end, end, "HTTP/1.1 103 Early Hints",
               end, "ETag: \"early\"", end, end);
  }
  head += Cat(habits_.framing == Framing::kHttp10 ? "HTTP/1.0 " : "HTTP/1.1 ",
              reply.status, has(kNoReasonPhrase) ? "" : " Words", end);
  if (has(kFoldedHeader)) head += Cat("X-Note: a", end, " etag: b", end);
  for (const auto& [name, value] : reply.headers) {
    head += has(kCapitals)
                ? Cat(absl::AsciiStrToUpper(name), ":", value, "  ", end)
                : Cat(name, ": ", value, end);
  }
  return Cat(head, end, reply.body);
}

}  // namespace mortise
