"""Plausible mistakes in the assignments and the project, each as an edit to the master's solution.

question -> [(the mistake, the right code, the wrong code), ...]
"""

MISTAKES = {
    "q1_rebuild": [
        ("leftovers allowed", "set(rule_set(tree)) == nodes", "set(rule_set(tree)) <= nodes"),
    ],
    "q2_shallow": [
        ("off-by-one split", "range(1, size)", "range(1, size - 1)"),
        ("right child not limited", "count(size - k, limit - 1)", "count(size - k, limit)"),
    ],
    "q3_label": [
        ("unnormalized weights", " / sum(weights.values())", ""),
        ("= for +=", "label] += weight", "label] = weight"),
    ],
    "q4_parents": [
        ("parent ignored", "context = (part.label, parent)", "context = (part.label, None)"),
        ("no root share", "contexts[tree.label, None] / len(treebank)", "1.0"),
        ("unnormalized weights", " / max(contexts[context], 1)", ""),
    ],
    "q5_costs": [
        ("offset bug left in", "first + len(part.left.words)", "first + 1"),
        ("overwriting bug left in", "-= log2(grammar.lexical", "= -log2(grammar.lexical"),
    ],
    "q1_required": [
        ("off-by-one split", "range(i + 1, j)", "range(i + 2, j)"),
        ("crossing from one side only", " or a < i < b < j", ""),
        (
            "= for +=",
            "pi.add((i, j), A, theta * pi[i, k].get(B, 0.0) * pi[k, j].get(C, 0.0))",
            "if B in pi[i, k] and C in pi[k, j]: pi[i, j][A] = theta * pi[i, k][B] * pi[k, j][C]",
        ),
        (
            "max for sum",
            "pi.add((i, j), A, theta * pi[i, k].get(B, 0.0) * pi[k, j].get(C, 0.0))",
            "pi[i, j][A] = max(pi[i, j].get(A, 0), theta * pi[i, k].get(B, 0) "
            "* pi[k, j].get(C, 0))",
        ),
        ("label ignored", "if required[i, j] == A", ""),
    ],
    "q2_polynomials": [
        ("unnormalized weights", "weights / (weights.sum() or 1.0)", "weights"),
        ("= for +=", "chart[i, j, A] += ", "chart[i, j, A] = "),
        (
            "max for sum",
            "+= np.convolve(rule, children)[: 2 * n]",
            "= np.maximum(chart[i, j, A], np.convolve(rule, children)[: 2 * n])",
        ),
        ("off-by-one split", "range(i + 1, j)", "range(i + 1, j - 1)"),
        (
            "no start weights",
            "in grammar.start.items())",
            "in dict.fromkeys(grammar.start, 1).items())",
        ),
        ("leaves not counted", "[int(symbol == A)]", "[0]"),
    ],
    "q3_height": [
        (
            "max for sum",
            "sum(start * at_most[0, n, A] for A, start in grammar.start.items())",
            "np.max([start * at_most[0, n, A] for A, start in grammar.start.items()], axis=0)",
        ),
        ("= for +=", "[1:] += theta", "[1:] = theta"),
        (
            "no start weights",
            "in grammar.start.items())",
            "in dict.fromkeys(grammar.start, 1).items())",
        ),
        ("missing sibling", " * at_most[k, j, C])", ")"),
    ],
    "q4_memory": [
        (
            "no start weights",
            "in grammar.start.items()",
            "in dict.fromkeys(grammar.start, 1).items()",
        ),
        ("left child charged too", "best(B, i, k, free)", "best(B, i, k, free - 1)"),
    ],
    "q5_shapes": [
        (
            "counted once per root",
            "if any(grammar.start.get(A) for A in labels)",
            "for A in labels if grammar.start.get(A)",
        ),
        ("overwriting bug left in", "+= left_count", "= left_count"),
    ],
    "q1_meeting": [
        ("off-by-one split", "range(a + 1, b + 1)", "range(a + 1, b)"),
        ("= for +=", "shares[A] += ", "shares[A] = "),
        ("unnormalized weights", " * term / p", " * term"),
    ],
    "q2_margins": [
        ("missing sibling", "above * under[i, k][B]", "above"),
        ("narrow to wide", "reversed(list(", "(list("),
        ("no start weights", ".update(grammar.start)", ".update(dict.fromkeys(grammar.start, 1))"),
        ("sum for max", "max(around[i, k].get(B, 0.0), above", "(around[i, k].get(B, 0.0) + above"),
    ],
    "q3_covered": [
        ("max for sum", "[sum(clear[leaf]", "[max(clear[leaf]"),
        ("narrow to wide", "reversed(list(", "(list("),
        ("missing sibling", "above * pi[i, k][B]", "above"),
        ("the tag does not count", "list(spans(n))", "list(spans(n, min_width=2))"),
    ],
    "q4_blanks": [
        ("unnormalized weights", "normalize(Grammar(", "(Grammar("),
        ("a blank suits all tags alike", '"?"] += weight', '"?"] = 1.0'),
    ],
    "q5_depths": [
        ("missing sibling left in", "above * pi[i, k][B]", "above"),
        ("order bug left in", "reversed(list(", "(list("),
    ],
    "q1_reach": [
        ("slope on the wrong axis", "slope[:, None] * below", "slope * below"),
        ("one half of W for both children", "W[:, d:]", "W[:, :d]"),
    ],
    "q2_labelled": [
        ("unnormalized weights", "sums[A] / pi[i, j][A]", "sums[A]"),
        ("energy left out", "exp(-energy(parameters, vector)) * term", "term"),
    ],
    "q3_context": [
        ("max for sum", "whole = sum(", "whole = max("),
        ("unnormalized weights", " / whole * parent", " * parent"),
        ("stale factors", "factors[i, k, j] = exp(-energy(parameters, parent))", "pass"),
    ],
    "q4_mixing": [
        ("missing sibling", "by_vector[k, j] += by_children[d:]", "pass"),
        ("stops at the parent", "fixed.mixing[i, k, j] * by_vector[i, j]", "0"),
    ],
    "q5_shortcut": [
        ("slope bug left in", "1 - squashed**2", "1 - parent**2"),
        (
            "posteriors as mixing weights",
            "mixing[i, k, j] * dparent",
            "posteriors[i, k, j] * dparent",
        ),
    ],
    "q1_channel": [
        ("never swaps with itself", "for other in range(n)", "for other in set(range(n)) - {i}"),
        ("unnormalized weights", " / len(substitutes)", ""),
    ],
    "q2_bigram": [
        ("unnormalized weights", "level / len(substitutes)", "level"),
        ("no end mark", 'places.append([("$", 1.0)])', "pass"),
    ],
    "q3_rounding": [
        (
            "ratio taken as exact",
            "ratio + half < low or ratio - half > high",
            "not low <= ratio <= high",
        ),
        ("denominator taken as exact", "/ (bottom - half)", "/ bottom"),
    ],
    "q4_convention": [
        ("no end marks", "words + len(sentences)", "words"),
        ("sum for max", "error = max(", "error = sum("),
    ],
    "q5_error": [
        ("token bug left in", "(tokens.sum() - tokens)", "tokens.sum()"),
        ("mixed units", "/ log(2)", "* log(2)"),
    ],
    "q1_count": [
        ("unnormalized weights", " / totals[rule[0]]", ""),
        ("one total for all the symbols", "totals[rule[0]]", "len(rules)"),
        ("kinds of rule for uses", "parent, _ in rules", "parent, _ in counts"),
        ("no start weights", 'rules.append(("ROOT", (tree.label,)))', ""),
        ("every root taken for S", "(tree.label,)", '("S",)'),
        ("no words", "rules.append((node.label, node.children))", "pass"),
        ("two children at most", "in node.children", "in node.children[:2]"),
    ],
    "q2_horizontal": [
        ("no stop", "[*labels, None]", "labels"),
        ("stop counted but not paid for", "in choices(children)", "in choices(children)[:-1]"),
        ("a history one too long", "position - horizontal", "position - horizontal - 1"),
        ("always one sibling", "position - horizontal", "position - min(horizontal, 1)"),
        ("a negative start", "max(0, position - horizontal)", "position - horizontal"),
        (
            "a slice from -0",
            "labels[max(0, position - horizontal) : position]",
            "labels[:position][-horizontal:]",
        ),
        ("parent ignored", "node.label == parent and ", ""),
    ],
    "q3_by_label": [
        ("a set of brackets", "end] += 1", "end] = 1"),
        ("tags counted", "not is_tag(node) and ", ""),
        ("punctuation kept", 'not in (",", ".")', "not in ()"),
        ("commas kept", 'not in (",", ".")', '!= "."'),
        ("the parser's own punctuation", "tagged.phrases()", "tree.phrases()"),
        ("empty brackets counted", " and start < end", ""),
        (
            "unparsed sentences left out",
            "zip(gold, found, strict=True)",
            "[pair for pair in zip(gold, found) if pair[1]]",
        ),
        ("matched once only", "(in_gold & in_found).elements()", "in_gold & in_found"),
        (
            "matched again",
            "(in_gold & in_found).elements()",
            "filter(in_gold.get, in_found.elements())",
        ),
    ],
    "q4_oracle": [
        ("most matches", "2 * tree[0] - best * tree[1]", "tree[0]"),
        ("highest precision", "2 * tree[0] - best * tree[1]", "tree[0] / max(tree[1], 1)"),
        (
            "each sentence's best F1",
            "2 * tree[0] - best * tree[1]) for trees in candidates",
            "tree[0] / (size + tree[1])) for size, trees in zip(gold, candidates)",
        ),
        (
            "one improvement only",
            "if f1 <= best:\n            return best",
            "if best or not f1: return f1",
        ),
        ("the factor 2 dropped", "2 * tree[0]", "tree[0]"),
    ],
    "q5_vertical": [
        ("ancestor bug left in", "(node.label, *ancestors)", "(*ancestors, node.label)"),
        ("counting bug left in", "set(used)", "used"),
        ("kinds of rule for uses", "== 1 for rule in used", "== 1 for rule in set(used)"),
        ("a history one too long", "vertical - 1", "vertical"),
    ],
}

_SUMS = 'np.einsum("ABC,B,C->A", tables.rules, pi[i, k], pi[k, j])'
PROJECT_MISTAKES = {
    "p1_inside": [
        ("= for +=", "pi[i, j] += np", "pi[i, j] = np"),
        ("max for sum", f"+= {_SUMS}", f"= np.maximum(pi[i, j], {_SUMS})"),
        ("off-by-one split", "range(i + 1, j)", "range(i + 1, j - 1)"),
        ("children swapped", "ABC,B,C->A", "ABC,C,B->A"),
    ],
    "p1_outside": [
        ("no start weights", "= tables.start", "= 1"),
        ("narrow to wide", "range(n, 1, -1)", "range(2, n + 1)"),
        ("missing sibling", "pi[i, k] @ pairs", "pairs.sum(0)"),
        ("= for +=", "beta[k, j] +=", "beta[k, j] ="),
        ("= for += on the left", "beta[i, k] +=", "beta[i, k] ="),
        ("max for sum", "+= pairs @ pi[k, j]", "= np.maximum(beta[i, k], pairs @ pi[k, j])"),
        ("off-by-one split", "range(i + 1, j)", "range(i + 2, j)"),
    ],
    "p1_counts": [
        ("= for +=", "lexicon[word] +=", "lexicon[word] ="),
        ("= for += in the rules", "rules +=", "rules ="),
        ("unnormalized weights", "pairs / p", "pairs"),
        ("no start weights", "tables.start * pi[0, n] / p", "pi[0, n] / pi[0, n].sum()"),
        ("no start weights in p(W)", "tables.start @ pi[0, n]", "pi[0, n].sum()"),
        ("off-by-one split", "range(i + 2, n + 1)", "range(i + 3, n + 1)"),
    ],
    "p1_m_step": [
        ("the words left out of the totals", " + lexicon.sum(0)", ""),
        ("unnormalized weights", "start / start.sum()", "start"),
        ("= for +=", "sum(table) for", "table[-1] for"),
    ],
    "p2_log_inside": [
        ("the children's scales dropped", "shift + sums.log()", "sums.log()"),
        ("no start weights", "(values[n][:, 0] @ tables.start)", "values[n][:, 0].sum(1)"),
        (
            "scales not detached",
            "cells.detach().sum(2).clamp_min(torch.finfo(cells.dtype).tiny)",
            "cells.sum(2)",
        ),
        ("mixed units", "sums.log()", "sums.log2()"),
    ],
    "p2_counts": [("the gradient alone", "table * slope", "slope")],
    "p2_network": [("unnormalized weights", "1).softmax(1)", "1).softmax(0)")],
    "p3_perplexity": [
        ("no end marks", " + len(ids)", ""),
        ("mixed units", "return exp(", "return 2 ** ("),
    ],
    "p3_train": [("the wrong sign", "(-log_inside(", "(log_inside(")],
    "p3_brackets": [("greedy", "best(i, k)[0] + best(k, j)[0]", "mass[i, k]")],
    "p4_log_score": [
        ("unnormalized weights", " / mass.sum(2)", ""),
        ("the wrong sign", "(-energies)", "energies"),
        ("no start weights", "(cells[n][:, 0] @ tables.start)", "cells[n][:, 0].sum(1)"),
        ("max for sum", "terms.sum(2),", "terms.amax(2),"),
    ],
}
