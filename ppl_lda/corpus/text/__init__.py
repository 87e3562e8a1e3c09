"""From text to a vocabulary: tokenising, its rules, stop words and filters."""
