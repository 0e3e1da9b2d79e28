"""Labelled streams for the classifiers' tests and benchmarks: lists of records and of labels."""

import csv
import random
import re


def mixed(seed, count):
    """Fields of both kinds with gaps, and a concept that changes as new things appear half way."""
    chance, records, labels = random.Random(seed), [], []
    for number in range(count):
        late = number > count // 2
        record = {
            "colour": chance.choice(["red", "green", "blue", "pink"][: 3 + late]),
            "shape": chance.choice("abc"),
            "coat": chance.choice("yyyn"),
            "size": chance.randrange(12),
            "price": chance.randrange(200) / 4,
        }
        if late:
            record["speed"] = chance.randrange(6)
        label = "big" if record["size"] > 6 else "cheap" if record["price"] < 15 + 9 * late else "x"
        if record["colour"] == "pink":
            label = "new"
        records.append({name: value for name, value in record.items() if chance.random() < 0.93})
        labels.append(label if chance.random() < 0.9 else chance.choice(["big", "x"]))
    return records, labels


RARE_FORMS = ("numbers", "text", "baskets", "many codes", "two tails", "tail and text")


def rare_pair(seed, count, form):
    """One record in 200 is fraud: those that have both of two things, each harmless alone."""
    chance, records, labels = random.Random(seed), [], []
    for _ in range(count):
        record = {f"f{n}": chance.randrange(3 + 2 * n) for n in range(6)}
        first, second = chance.random(), chance.random()
        if form == "two tails":
            record |= {"x": first, "y": second, "z": chance.random()}
            fraud = min(first, second) > 1 - 0.005**0.5
        elif form == "tail and text":
            record |= {
                "amount": round(1 / (1 - first), 2),
                "card": "new" if second < 0.5 else "old",
            }
            fraud = first > 0.99 and second < 0.5
        else:
            cards = 50 if form == "many codes" else 16
            record |= {"card": int(first * cards), "country": int(second * 200 / cards)}
            fraud = (record["card"], record["country"]) == (5, 2)
        items = {name: f"{name}:{code}" for name, code in record.items()}
        records.append({"text": items, "baskets": list(items.values())}.get(form, record))
        labels.append("fraud" if fraud else "fine")
    return records, labels


def read_set(path, as_text=False):
    """A CSV whose label is `class`, with the columns that hold only numbers as numbers."""
    with path.open() as file:
        records = list(csv.DictReader(file))
    labels = [record.pop("class") for record in records]
    for name in () if as_text else records[0]:
        if all(re.fullmatch(r"[-+.eE\d]*\d", record[name]) for record in records):
            for record in records:
                record[name] = float(record[name])
    return records, labels


def accuracy(guesses, labels, skip=1000):
    return sum(map(lambda a, b: a == b, guesses[skip:], labels[skip:])) / len(labels[skip:])


def guesses(model, records, labels):
    return [prediction.label for prediction in model.predict_then_learn(records, labels)]


def one_by_one(model, records, labels):
    answers = []
    for record, label in zip(records, labels, strict=True):
        answers.append(model.predict_one(record))
        model.learn_one(record, label)
    return answers
