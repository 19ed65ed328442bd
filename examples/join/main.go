// Join puts the customer's name beside each order. Customers are lines of ID and NAME, and
// orders of ORDER and CUSTOMER-ID, each parted by a tab:
//
//	go run ./examples/join customers orders joined
package main

import "github.com/hyrax-data/hyrax/mapreduce"

// A row comes from either table.
type row struct {
	IsOrder bool
	Text    string
}

var join = &mapreduce.Job[string, row]{
	Name: "join",
	Map: mapreduce.Inputs(
		mapreduce.Map(mapreduce.KeyValueText(), func(_ *mapreduce.Task, id, name string, emit func(string, row)) error {
			emit(id, row{Text: name})
			return nil
		}),
		mapreduce.Map(mapreduce.KeyValueText(), func(_ *mapreduce.Task, order, customer string, emit func(string, row)) error {
			emit(customer, row{IsOrder: true, Text: order})
			return nil
		}),
	),
	Reduce: mapreduce.Reduce(pair),
}

// The first input's values come first, so a customer's orders need not fit in memory.
func pair(t *mapreduce.Task, _ string, rows mapreduce.Values[row], emit func(order, name string)) error {
	var names []string
	for r := range rows.All() {
		switch {
		case !r.IsOrder:
			names = append(names, r.Text)
		case names == nil:
			t.Counter("Join", "Orders with no customer").Add(1)
		default:
			for _, name := range names {
				emit(r.Text, name)
			}
		}
	}
	return nil
}

func main() { mapreduce.Main(join) }
