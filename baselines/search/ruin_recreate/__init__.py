"""One search for CVRP, SDVRP, OP and PCTSP: ruin and recreate, under annealing.

It starts from SISR, the string removals of Christiaens and Vanden Berghe (2020). Limits may be
violated at an adaptive penalty, long routes get 2-opt, and a budget that is large for the instance
goes to a small population with edge assembly crossover (EAX). TSP goes to `tours`.
"""
