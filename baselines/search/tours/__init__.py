"""The search for one tour through all nodes, symmetric or not.

Tours are built by nearest neighbour and improved by Lin-Kernighan. A budget that allows a
population of them goes to edge assembly crossover (EAX). A smaller one goes to kicks.
"""
