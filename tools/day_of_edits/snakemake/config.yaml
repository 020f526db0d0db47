methods: [plain, momentum, averaged]
seeds: [0, 1, 2, 3, 4]
bound: 0.75
