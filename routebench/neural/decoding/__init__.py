"""From a network to routes: the rules, the strategies, and two back ends."""
