// From text to the counts of its n-grams, as scikit-learn's vectorizers are converted.
#include <deque>

#include "base/interruption.hpp"
#include "base/pattern.hpp"
#include "base/unicode.hpp"
#include "ops/strings.hpp"

namespace tenon::ops {
namespace {

class Tokenizer {
 public:
  explicit Tokenizer(const Node& node)
      : shortest_(std::max<int64_t>(node.attribute("mincharnum", 1), 1)),
        is_marked_(node.flag("mark")),
        filler_(node.attribute("pad_value", "")) {
    const auto separators = node.attribute<Strings>("separators", {});
    const std::string token = node.attribute("tokenexp", "");
    if (separators.empty() == token.empty())
      fail_invalid("it needs either separators or a tokenexp");
    // One empty separator makes each letter a token.
    if (separators.empty() || separators == Strings{""}) {
      token_.emplace(token.empty() ? "(?s)." : token);
      return;
    }
    for (const std::string& separator : separators) separators_.emplace_back(separator);
  }

  Tensor run(const TensorView& texts, Heap& heap) const {
    Pieces pieces;
    bool has_tokens = false;
    for (const int64_t position : to_integers(texts)) {
      check_for_stop();
      const std::u32string text = code_points_of(heap.text(position));
      std::vector<int64_t>& own = pieces.emplace_back();
      if (is_marked_) own.push_back(heap.add("\x02"));
      const Tokens tokens = token_ ? matches_in(text) : parts_of(text);
      has_tokens |= !tokens.empty();
      for (const std::u32string_view token : tokens) own.push_back(heap.add(utf8_of(token)));
      if (is_marked_) own.push_back(heap.add("\x03"));
    }
    // With no token in any text there are no marks either.
    if (!has_tokens) pieces.assign(pieces.size(), {});
    return padded_pieces(texts.shape, pieces, heap.add(filler_));
  }

 private:
  using Tokens = std::vector<std::u32string_view>;

  Tokens matches_in(std::u32string_view text) const {
    Tokens tokens;
    const std::vector<size_t> ends = token_->longest_matches(text);
    for (size_t at = 0; at < text.size();) {
      const bool counts = ends[at] != Pattern::no_match && ends[at] - at >= shortest_;
      if (counts) tokens.push_back(text.substr(at, ends[at] - at));
      at = counts ? ends[at] : at + 1;
    }
    return tokens;
  }

  /// Each separator in turn splits what the earlier ones have left.
  Tokens parts_of(std::u32string_view whole) const {
    Tokens tokens{whole};
    for (const Pattern& separator : separators_) {
      for (const std::u32string_view text : std::exchange(tokens, {})) {
        const std::vector<size_t> ends = separator.longest_matches(text);
        for (size_t start = 0, at = 0; at <= text.size();) {
          const bool separates = ends[at] != Pattern::no_match && ends[at] > at;
          if ((separates || at == text.size()) && at - start >= shortest_)
            tokens.push_back(text.substr(start, at - start));
          at = separates ? ends[at] : at + 1;
          if (separates) start = at;
        }
      }
    }
    return tokens;
  }

  size_t shortest_;
  bool is_marked_;
  std::string filler_;
  std::optional<Pattern> token_;
  std::deque<Pattern> separators_;
};

Results tokenizer(Node& node) {
  const auto settings = std::make_shared<const Tokenizer>(node);
  return discrete_call({node.input(0)}, [settings](HostOperands in, const Host& host) {
    return Tensors{settings->run(in[0], host.heap)};
  });
}

/// The n-grams of a pool, as a tree with a branch for each token.
class NgramCounter {
 public:
  explicit NgramCounter(const Node& node)
      : shortest_(node.attribute<int64_t>("min_gram_length")),
        longest_(node.attribute<int64_t>("max_gram_length")),
        most_skipped_(node.attribute<int64_t>("max_skip_count")),
        mode_(node.choice<Mode>("mode", {"TF", "IDF", "TFIDF"})),
        weights_(node.attribute<std::vector<float>>("weights", {})) {
    const auto pool = node.attribute<std::vector<int64_t>>("pool_int64s");
    const auto columns = node.attribute<std::vector<int64_t>>("ngram_indexes");
    auto starts = node.attribute<std::vector<int64_t>>("ngram_counts");
    starts.push_back(std::ssize(pool));
    if (starts[0] < 0 || !std::ranges::is_sorted(starts) || shortest_ < 1 || most_skipped_ < 0)
      fail_invalid("its ngram_counts, min_gram_length or max_skip_count is out of range");
    size_t count = 0;
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t at = starts[length - 1]; at + length <= starts[length]; at += length, ++count) {
        if (count == columns.size() || columns[count] < 0 || columns[count] >= INT32_MAX)
          fail_invalid("ngram_indexes has no position for n-gram {}", count);
        add(std::span(pool).subspan(at, length), columns[count]);
      }
    }
    if (!weights_.empty() && std::ssize(weights_) < width_)
      fail_invalid("it has {} weights, for {} outputs", weights_.size(), width_);
  }

  Tensor run(const TensorView& tokens) const {
    Dims shape = tokens.shape;
    const int64_t length = std::exchange(shape.back(), width_);
    Tensor result(ElementType::float32, shape);
    const std::span<float> counts = result.values<float>();
    std::ranges::fill(counts, 0);
    const std::vector<int64_t> all = to_integers(tokens);
    for (int64_t row = 0; row * length < std::ssize(all); ++row) {
      const std::span<float> own = counts.subspan(row * width_, width_);
      count(std::span(all).subspan(row * length, length), own);
      for (int64_t i = 0; i < width_ && mode_ != Mode::counts; ++i)
        own[i] = (mode_ == Mode::weights ? std::min(own[i], 1.0F) : own[i]) *
                 (weights_.empty() ? 1 : weights_[i]);
    }
    return result;
  }

 private:
  enum class Mode { counts, weights, weighted_counts };
  static constexpr int64_t no_column = -1;

  struct Prefix {
    int64_t column = no_column;
    std::map<int64_t, size_t> longer;
  };

  void add(std::span<const int64_t> ngram, int64_t column) {
    size_t prefix = 0;
    for (const int64_t token : ngram) {
      prefix = prefixes_[prefix].longer.try_emplace(token, prefixes_.size()).first->second;
      if (prefix == prefixes_.size()) prefixes_.emplace_back();
    }
    prefixes_[prefix].column = column;
    width_ = std::max(width_, column + 1);
  }

  void count(std::span<const int64_t> tokens, std::span<float> counts) const {
    for (int64_t step = 1; step - 1 <= std::min<int64_t>(most_skipped_, std::ssize(tokens));
         ++step) {
      check_for_stop();
      // Single tokens are counted with the first step alone.
      const int64_t shortest = std::max<int64_t>(shortest_, step == 1 ? 1 : 2);
      for (int64_t start = 0; start < std::ssize(tokens); ++start) {
        const Prefix* prefix = prefixes_.data();
        for (int64_t at = start, length = 1; at < std::ssize(tokens) && length <= longest_;
             at += step, ++length) {
          const auto found = prefix->longer.find(tokens[at]);
          if (found == prefix->longer.end()) break;
          prefix = &prefixes_[found->second];
          if (length >= shortest && prefix->column != no_column) ++counts[prefix->column];
        }
      }
    }
  }

  int64_t shortest_;
  int64_t longest_;
  int64_t most_skipped_;
  Mode mode_;
  std::vector<float> weights_;
  std::vector<Prefix> prefixes_{1};
  int64_t width_ = 0;
};

Results tf_idf_vectorizer(Node& node) {
  const Value x = node.input(0);
  if (x.rank() < 1 || x.rank() > 2 || is_float(x.type()))
    fail_invalid("it needs tokens with 1 or 2 axes");
  const auto counter = std::make_shared<const NgramCounter>(node);
  return discrete_call(
      {x}, [counter](HostOperands in, const Host&) { return Tensors{counter->run(in[0])}; });
}

ContentsList tf_idf_rule(RuleSite& site) {
  if (site.node().attributes.contains("pool_strings"))
    site.number_attribute("pool_strings", "pool_int64s", site.require(0, Kind::strings));
  return {};
}

}  // namespace

Operators token_operators() {
  return {
      on_host(with_rule(tf_idf_rule, {"TfIdfVectorizer", 9, tf_idf_vectorizer})),
      on_host(always_with_rule(strings_to_strings,
                               of_microsoft("Tokenizer", tokenizer, "As RegexFullMatch"))),
  };
}

}  // namespace tenon::ops
