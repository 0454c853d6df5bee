def solve(instance):
    return instance.coords[:, 0].argsort()
